"""The heads of Abburi et al.'s figure 2 on one shared encoder, and their weighted loss."""

import torch
from torch import nn
from torch.nn import functional

from exist_ensemble.models.finegrained import losses
from exist_ensemble.models.finegrained.options import MultiTaskOptions


class MultiTaskHeads(nn.Module):
    """`labels` and `clusters` are the training split's, which all weights and counts come from.

    Harmless posts do not count there, or each label would seem rarer and be given more often.
    """

    value_weights: torch.Tensor
    counts: torch.Tensor
    cluster_weights: torch.Tensor

    def __init__(
        self,
        encoder: nn.Module,
        head: nn.Linear,
        settings: MultiTaskOptions,
        labels: torch.Tensor,
        clusters: torch.Tensor | None,
    ) -> None:
        super().__init__()
        self.encoder, self.head, self.settings = encoder, head, settings
        fixed = {
            "value_weights": losses.value_weights(labels[labels.any(dim=1)], settings.balance),
            "counts": losses.co_occurrence(labels),
        }
        if settings.topic_p:
            self.topic_head = nn.Linear(head.in_features, settings.topic_p.topics)
        if settings.cl_pred and clusters is not None:
            self.cluster_head = nn.Linear(head.in_features, settings.cl_pred.clusters)
            sizes = clusters.bincount(minlength=settings.cl_pred.clusters)
            fixed["cluster_weights"] = len(clusters) / (len(sizes) * sizes.clamp(min=1))
        if settings.s_det:
            self.detection_head = nn.Linear(head.in_features, 1)
        for name, tensor in fixed.items():
            self.register_buffer(name, tensor, persistent=False)

    def forward(
        self,
        labels: torch.Tensor,
        posts: dict[str, torch.Tensor],
        topics: torch.Tensor | None = None,
        clusters: torch.Tensor | None = None,
        about_sexism: torch.Tensor | None = None,
    ) -> dict[str, torch.Tensor]:
        """`posts` holds the labelled posts, then their S-det partners if there are any."""
        settings = self.settings
        vectors, partners = self.encoder(**posts).tensor_split([len(labels)])
        logits = self.head(vectors).float()
        terms = [losses.extended_bce(logits, labels, self.value_weights)]
        if settings.l_cor:
            loss = losses.l_cor(logits.sigmoid(), self.counts, settings.l_cor.threshold)
            terms.append(settings.l_cor.weight * loss)
        if settings.l_unc:
            terms.append(settings.l_unc.weight * losses.l_unc(logits.sigmoid(), self.counts))
        if settings.topic_p and topics is not None:
            log_shares = self.topic_head(vectors).float().log_softmax(dim=1)
            if settings.topic_p.loss == "kl":
                loss = functional.kl_div(log_shares, topics, reduction="batchmean")
            else:
                loss = functional.mse_loss(log_shares.exp(), topics)
            terms.append(settings.topic_p.weight * loss)
        if settings.cl_pred and clusters is not None:
            scores = self.cluster_head(vectors).float()
            each = functional.cross_entropy(
                scores, clusters, self.cluster_weights, reduction="none"
            )
            terms.append(settings.cl_pred.weight * each.mean())
        if settings.s_det and about_sexism is not None:
            scores = self.detection_head(partners).float().squeeze(1)
            loss = functional.binary_cross_entropy_with_logits(scores, about_sexism.float())
            terms.append(settings.s_det.weight * loss)
        return {"loss": torch.stack(terms).sum(), "logits": logits}
