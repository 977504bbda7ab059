"""What a member's outputs mean, for the tasks that it serves."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.tasks import Task

Floats = NDArray[np.float64]

TINY = 1e-12  # stands in for a probability of 0 under a logarithm or a division


@dataclass(frozen=True)
class Section:
    """Outputs that are one softmax, or else a sigmoid each."""

    outputs: slice
    multi_label: bool


@dataclass(frozen=True)
class Head:
    """A section for each task's classes, given that its parent applies.

    A yes-or-no task and its one child share a section instead: "no", then the child's classes.
    That is an ordinary classifier, which `pipeline()` reads correctly.
    """

    tasks: tuple[Task, ...]

    @cached_property
    def is_merged(self) -> bool:
        first, last = self.tasks[0], self.tasks[-1]
        if len(self.tasks) != 2 or not last.parent or last.multi_label:
            return False
        return (last.parent.task, (last.parent.label,)) == (first.name, first.classes[1:])

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The outputs' names."""
        if self.is_merged:
            return self.tasks[-1].labels
        if len(self.tasks) == 1:
            return self.tasks[0].classes
        return tuple(f"{task.name}:{label}" for task in self.tasks for label in task.classes)

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        if self.is_merged:
            return (Section(slice(0, len(self.classes)), multi_label=False),)
        ends = accumulate(len(task.classes) for task in self.tasks)
        return tuple(
            Section(slice(end - len(task.classes), end), task.multi_label)
            for task, end in zip(self.tasks, ends, strict=True)
        )

    @property
    def is_plain(self) -> bool:
        """Whether it chooses one of its classes."""
        return len(self.sections) == 1 and not self.sections[0].multi_label

    def probabilities(self, logits: NDArray[np.floating]) -> Floats:
        parts = [(logits[:, s.outputs].astype(np.float64), s.multi_label) for s in self.sections]
        return np.hstack(
            [np.exp(-np.logaddexp(0, -p)) if multi else softmax(p) for p, multi in parts]
        )

    def for_task(self, task: Task, probabilities: Floats) -> Floats:
        """One task's classes, from the probabilities of all the outputs."""
        if not self.is_merged:
            return probabilities[..., self.sections[self.tasks.index(task)].outputs]
        none, classes = probabilities[..., :1], probabilities[..., 1:]
        if task.parent:
            return _shares(np.maximum(classes, TINY))
        return np.concatenate([none, classes.sum(axis=-1, keepdims=True)], axis=-1)

    def target(self, shares: Mapping[str, Floats]) -> Floats:
        """2 x outputs: the weight of evidence for each output, and for a sigmoid that against it.

        `shares` has each task's share of the votes by label, and zeros where there were none. So a
        child task weighs a post by the share of the votes under which the task applies.
        """
        if self.is_merged:
            return np.stack([shares[self.tasks[-1].name], np.zeros(len(self.classes))])
        sections = []
        for task in self.tasks:
            own = shares[task.name]
            classes, applies = own[task.first_class :], 1 - own[: task.first_class].sum()
            is_labelled = own.any() or not task.parent  # at the top, no labels is an answer
            against = np.maximum(applies - classes, 0) * (task.multi_label and is_labelled)
            sections.append(np.stack([classes, against]))
        return np.hstack(sections)

    def choices(
        self, logits: NDArray[np.floating], targets: NDArray[Any]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp], int]:
        """What a member is validated by: its choices, the right ones, and of how many options.

        They are those of its first section, in which each sigmoid is a choice between two.
        """
        first = self.sections[0]
        logits = logits[:, first.outputs]
        if targets.ndim == 1:
            return logits.argmax(axis=1), targets, logits.shape[1]
        own = targets[:, :, first.outputs]
        # A row counts where most annotators found that the section's task applies.
        if first.multi_label:
            counts = own.sum(axis=1) >= min(0.5, own.sum(axis=1).max())
            return (logits > 0)[counts].astype(np.intp), own[:, ::-1].argmax(axis=1)[counts], 2
        counts = (weights := own[:, 0].sum(axis=1)) >= min(0.5, weights.max())
        return logits.argmax(axis=1)[counts], own[:, 0].argmax(axis=1)[counts], logits.shape[1]


def softmax(logits: Floats) -> Floats:
    return _shares(np.exp(logits - logits.max(axis=-1, keepdims=True)))


def _shares(values: Floats) -> Floats:
    shares: Floats = values / values.sum(axis=-1, keepdims=True)
    return shares
