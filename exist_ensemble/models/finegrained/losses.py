"""Abburi et al.'s multi-label losses. They compute in fp32, whatever they are given."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

_TINY = 1e-6  # stands in for a label's expected count in a batch when that underflows


def value_weights(labels: torch.Tensor, balance: float = 1) -> torch.Tensor:
    """2 x labels: the weight of each label's absence and presence, n / (2 x their counts)."""
    present = labels.float().sum(dim=0)
    counts = torch.stack([len(labels) - present, present])
    return (len(labels) / (2 * counts.clamp(min=1))) ** balance


def extended_bce(logits: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    weight = torch.where(labels.bool(), weights[1], weights[0])
    return binary_cross_entropy_with_logits(logits.float(), labels.float(), weight)


def co_occurrence(labels: torch.Tensor) -> torch.Tensor:
    """M: how many posts have both of two labels. Its diagonal is each label's frequency."""
    return labels.float().T @ labels.float()


def l_cor(probabilities: torch.Tensor, counts: torch.Tensor, threshold: float) -> torch.Tensor:
    """Equation 1. P(j|i) is undefined for a label i that never occurs, so those pairs are out."""
    frequency = counts.diagonal()[:, None]
    actual = counts / frequency.clamp(min=1)
    pairs = ((actual <= threshold) & (frequency > 0)).fill_diagonal_(False)
    return _mean((_conditional(probabilities) - actual).abs(), pairs)


def l_unc(probabilities: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """Equation 2, which is the model's P(j|i) + P(i|j) for labels that never occur together."""
    conditional = _conditional(probabilities)
    return _mean(conditional + conditional.T, (counts == 0).triu(diagonal=1))


def _conditional(probabilities: torch.Tensor) -> torch.Tensor:
    """The model's P(j|i) over a batch, at [i, j]."""
    with torch.autocast(probabilities.device.type, enabled=False):
        p = probabilities.float()
        return p.T @ p / p.sum(dim=0).clamp(min=_TINY)[:, None]


def _mean(values: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
    return (values * pairs).sum() / pairs.sum().clamp(min=1)
