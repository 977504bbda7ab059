"""Train the multi-label task's members, on what is prepared once for all of its seeds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import EvalPrediction

from exist_ensemble.finegrained.auxiliary import cluster_targets, topic_targets, write_top_words
from exist_ensemble.finegrained.corpus import Corpus
from exist_ensemble.finegrained.detection import pair_up
from exist_ensemble.finegrained.encoders import Classifier, FineTuned, Hierarchical
from exist_ensemble.finegrained.heads import MultiTask
from exist_ensemble.finegrained.lda2vec import Topics
from exist_ensemble.finegrained.thresholds import label_sets
from exist_ensemble.members.backbone import Backbone
from exist_ensemble.members.devices import Process, autocast, precision
from exist_ensemble.members.member import PROBABILITIES_FILE, Fitted, Lesson, Member, Validation
from exist_ensemble.members.metric import LabelSetMetric
from exist_ensemble.members.tokens import outputs_for
from exist_ensemble.members.trainer import Examples, train_network
from exist_ensemble.recipe import Hierarchy, Recipe


@dataclass(frozen=True)
class _Targets:
    """For the rows that are trained on, in their order."""

    topics: Topics | None
    clusters: torch.Tensor | None


class Course:
    def __init__(self, recipe: Recipe, backbone: Backbone, corpus: Corpus) -> None:
        self._recipe, self._backbone, self._corpus = recipe, backbone, corpus
        self._settings = recipe.finegrained
        self._encoding: Hierarchical | FineTuned = (
            Hierarchical(recipe, backbone, self._settings.hierarchy, corpus.glove)
            if self._settings.hierarchy
            else FineTuned(recipe, backbone)
        )
        self._inputs = self._encoding.inputs(corpus.texts)
        self._partners = self._encoding.inputs([post.text for post in corpus.detection])
        labels = {**corpus.training, **corpus.validation}
        self._labels = torch.tensor([labels[row] for row in range(len(labels))]).float()
        self._targets = cache(self._find_targets)

    def fit(self, lesson: Lesson, checkpoints: Path, process: Process) -> Fitted:
        member, rows = lesson.member, tuple(lesson.training)
        classifier, validation = self._train(member, rows, None, checkpoints, process)
        tuned = self._settings.tune_thresholds
        held_out = self._probabilities(classifier, process.device) if tuned else None
        if self._settings.retrain:
            rows = (*rows, *lesson.validation)
            classifier, _ = self._train(
                member, rows, validation.epoch, checkpoints / "all", process
            )

        def write(folder: Path) -> None:
            classifier.write(folder)
            if held_out is not None:
                save_file({"probabilities": held_out}, folder / PROBABILITIES_FILE)
            if topics := self._targets(rows).topics:
                write_top_words(topics, folder)

        return Fitted(write, validation)

    def _train(
        self,
        member: Member,
        rows: tuple[int, ...],
        epochs: int | None,
        checkpoints: Path,
        process: Process,
    ) -> tuple[Classifier, Validation]:
        """Keep the best epoch. With a number of `epochs`, train for those and keep the last."""
        settings, targets = self._settings, self._targets(rows)
        classifier, labels = self._encoding.classifier(member), self._labels[list(rows)]
        network = MultiTask(classifier.encoder, classifier.head, settings, labels, targets.clusters)
        training, keep = settings.training, settings.training.metric_for_best_model
        if epochs:
            training, keep = training.model_copy(update={"num_train_epochs": epochs}), None
        validation = train_network(
            network,
            self._examples(rows, targets, member.seed),
            training,
            name=f"{member.path} on all posts" if epochs else member.path,
            seed=member.seed,
            keep="subset_accuracy" if keep == "accuracy" else keep,
            checkpoints=checkpoints,
            process=process,
        )
        return classifier, validation

    def _find_targets(self, rows: tuple[int, ...]) -> _Targets:
        settings, corpus = self._settings, self._corpus
        topics, clusters, seed = None, None, settings.split_seed
        texts = [corpus.texts[row] for row in rows]
        if settings.topic_p:
            topics = topic_targets(texts, corpus.unlabelled, settings.topic_p, seed)
        if settings.cl_pred:
            frozen = Hierarchical(
                self._recipe, self._backbone, settings.hierarchy or Hierarchy(), None
            )
            labelled, unlabelled = map(frozen.post_vectors, (texts, corpus.unlabelled))
            clusters = cluster_targets(labelled, unlabelled, settings.cl_pred.clusters, seed)
        return _Targets(topics, clusters)

    def _examples(self, rows: tuple[int, ...], targets: _Targets, seed: int) -> Examples:
        lengths, detection = [*map(len, self._inputs)], self._corpus.detection
        places = {row: place for place, row in enumerate(rows)}
        partner_of = {}
        if detection:
            own = {row: lengths[row] for row in rows}
            partner_of = pair_up(own, detection, [*map(len, self._partners)], seed)

        def batch(chosen: list[int]) -> Mapping[str, Any]:
            arguments: dict[str, Any] = {"labels": self._labels[chosen]}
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

        return Examples(rows, self._corpus.validation, lengths, batch, _metrics)

    def _probabilities(self, classifier: Classifier, device: torch.device) -> torch.Tensor:
        """Validation rows x labels."""
        posts = [self._inputs[row] for row in self._corpus.validation]
        encoder, head = classifier.encoder.eval(), classifier.head
        with autocast(device, precision(device, self._recipe.allows_bf16)):
            logits = outputs_for(
                posts, self._encoding.batch, lambda **b: head(encoder(**b)), device
            )
        return logits.sigmoid()


def _metrics(outputs: EvalPrediction) -> dict[str, float]:
    probabilities = torch.as_tensor(outputs.predictions).double().sigmoid().numpy()
    scores: dict[str, float] = LabelSetMetric(keep_in_memory=True).compute(
        predictions=label_sets(probabilities), references=np.asarray(outputs.label_ids) > 0
    )
    return scores
