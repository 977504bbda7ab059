"""Train the multi-label task's members, on what is prepared once for all of its seeds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from exist_ensemble.ensemble.member import MemberSpec
from exist_ensemble.models.finegrained.auxiliary import (
    cluster_targets,
    topic_targets,
    write_top_words,
)
from exist_ensemble.models.finegrained.corpus import Auxiliary
from exist_ensemble.models.finegrained.detection import pair_up
from exist_ensemble.models.finegrained.encoders import FineTunedEncoding, HierarchicalEncoding
from exist_ensemble.models.finegrained.heads import MultiTaskHeads
from exist_ensemble.models.finegrained.lda2vec import Topics
from exist_ensemble.models.finegrained.options import MultiTaskOptions
from exist_ensemble.models.fitted import Fitted, MemberSplit, TrainingData
from exist_ensemble.models.transformer.adaptation import adapted
from exist_ensemble.models.transformer.backbone import Backbone
from exist_ensemble.models.transformer.devices import autocast, device_for, precision
from exist_ensemble.models.transformer.tokens import outputs_for
from exist_ensemble.models.transformer.trainer import Examples, Settings, train_network
from exist_ensemble.recipe import Recipe


@dataclass(frozen=True)
class _Targets:
    """For the rows that are trained on, in their order."""

    topics: Topics | None
    clusters: torch.Tensor | None


class MultiTaskTrainer:
    def __init__(self, spec: MemberSpec, recipe: Recipe, backbone: Backbone, data: TrainingData):
        auxiliary: Auxiliary = data.auxiliary
        self._options: MultiTaskOptions = spec.options
        self._recipe, self._data, self._detection = recipe, data, auxiliary.detection
        self._reading = spec, recipe, adapted(backbone, recipe, data)
        self._encoding = (
            HierarchicalEncoding(*self._reading, auxiliary.glove)
            if self._options.hierarchy
            else FineTunedEncoding(*self._reading)
        )
        self._inputs = self._encoding.inputs(list(data.texts.values()))
        self._partners = self._encoding.inputs([post.text for post in auxiliary.detection])
        self._targets = cache(self._find_targets)

    def fit(self, split: MemberSplit, checkpoints: Path) -> Fitted:
        member, device = split.member, device_for(self._recipe)
        targets = self._targets(tuple(split.training))
        classifier = self._encoding.classifier(member)
        encoder, head = classifier.encoder, classifier.head
        labels = _label_sets([*split.training.values()])
        network = MultiTaskHeads(encoder, head, self._options, labels, targets.clusters)
        examples, processes = self._examples(split, targets), self._data.processes
        kept = train_network(network, examples, Settings.of(split), checkpoints, processes, device)
        posts, batch = [self._inputs[row] for row in split.held_out], self._encoding.batch
        with autocast(device, precision(self._recipe)):
            logits = outputs_for(posts, batch, lambda **b: head(encoder.eval()(**b)), device)
        network.cpu()

        def write(folder: Path) -> None:
            classifier.write(folder)
            if targets.topics:
                write_top_words(targets.topics, folder)

        return Fitted(write, kept, member.head.probabilities(logits.numpy()))

    def _find_targets(self, rows: tuple[int, ...]) -> _Targets:
        settings, unlabelled = self._options, self._data.unlabelled
        topics, clusters, seed = None, None, settings.split_seed
        texts = [self._data.texts[row] for row in rows]
        if settings.topic_p:
            topics = topic_targets(texts, unlabelled, settings.topic_p, seed)
        if settings.cl_pred:
            if not isinstance(encoding := self._encoding, HierarchicalEncoding):
                encoding = HierarchicalEncoding(*self._reading, None)
            vectors, count = encoding.post_vectors, settings.cl_pred.clusters
            clusters = cluster_targets(vectors(texts), vectors(unlabelled), count, seed)
        return _Targets(topics, clusters)

    def _examples(self, split: MemberSplit, targets: _Targets) -> Examples:
        rows, labels = split.training, {**split.training, **split.validation}
        lengths, detection = [*map(len, self._inputs)], self._detection
        places = {row: place for place, row in enumerate(rows)}
        partner_of = {}
        if detection:
            own = {row: lengths[row] for row in rows}
            partner_of = pair_up(own, detection, [*map(len, self._partners)], split.member.seed)

        def batch(chosen: list[int]) -> Mapping[str, Any]:
            arguments: dict[str, Any] = {"labels": _label_sets([labels[row] for row in chosen])}
            posts = [self._inputs[row] for row in chosen]
            if chosen[0] in places:  # a validation batch has the main task alone
                at = [places[row] for row in chosen]
                if targets.topics:
                    arguments["topics"] = targets.topics.proportions[at]
                if targets.clusters is not None:
                    arguments["clusters"] = targets.clusters[at]
                if detection:
                    partners = [partner_of[row] for row in chosen]
                    posts += [self._partners[index] for index in partners]
                    kinds = [detection[index].about_sexism for index in partners]
                    arguments["about_sexism"] = torch.tensor(kinds)
            return arguments | {"posts": self._encoding.batch(posts)}

        return Examples(rows, split.validation, lengths, batch)


def _label_sets(targets: list[Any]) -> torch.Tensor:
    """Rows x classes, from the evidence for each in a `Head.target`."""
    return torch.from_numpy(np.array(targets)[:, 0])
