"""The loss for soft labels, and for a head with several sections."""

from collections.abc import Sequence

import torch
from torch.nn.functional import logsigmoid

from exist_ensemble.ensemble.head import Section


def weighted_loss(
    logits: torch.Tensor, targets: torch.Tensor, sections: Sequence[Section]
) -> torch.Tensor:
    """Cross-entropy, summed over the sections. `targets` holds each row's `Head.target`."""
    parts = [(logits[:, section.outputs], section.multi_label) for section in sections]
    for_ = torch.cat([logsigmoid(p) if multi else p.log_softmax(1) for p, multi in parts], dim=1)
    return -(targets[:, 0] * for_ + targets[:, 1] * logsigmoid(-logits)).sum(dim=1).mean()
