"""One language's member probabilities so far, and the rows that each member is needed for."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Indices, MemberProbabilities, Rule
from exist_ensemble.tasks import Task


class Need(Enum):
    LABELS = auto()
    """A member is asked only where its answer could still change a label."""
    SCORES = auto()
    """Every member is asked."""
    EVERYTHING = auto()
    """And their own probabilities are kept."""


class EarlyExit:
    def __init__(
        self,
        language: str,
        members: Sequence[Member],
        rows: int,
        rules: Mapping[Task, Rule],
        need: Need,
        in_full: Sequence[int] = (),
    ) -> None:
        """`rules` has those of the members' tasks. The rows `in_full` always need their scores."""
        self._language, self._rules = language, rules
        self._in_full = np.full(rows, need is not Need.LABELS)
        self._in_full[[*in_full]] = True
        self._tasks = {task.name: task for task in rules}
        self.probabilities = {m: np.full((rows, len(m.head.classes)), np.nan) for m in members}
        """Each member's probabilities, which are NaN where it has not been asked."""

    def rows_needed(self, member: Member, rows: Indices) -> NDArray[np.bool_]:
        needed = self._in_full[rows]
        for task in (task for task in member.head.tasks if task in self._rules):
            if needed.all():
                break
            open_ = self._may_apply(task, rows)
            if not (task.multi_label or task.refines):
                open_ &= self._may_win(task, rows).sum(axis=1) > 1
            needed |= open_
        return needed

    def for_task(
        self, task: Task, rows: Indices, unasked: NDArray[np.float64] | None = None
    ) -> MemberProbabilities:
        """Where a member was not asked, it counts as saying `unasked`, or else as undecided."""
        own = {m: values for m, values in self.probabilities.items() if task.name in m.serves}
        values = np.stack(
            [member.head.for_task(task, values[rows]) for member, values in own.items()]
        )
        values = np.where(
            np.isnan(values), 1 / len(task.classes) if unasked is None else unasked, values
        )
        return MemberProbabilities(
            self._language, [member.voter for member in own], values, task.multi_label
        )

    def _may_win(self, task: Task, rows: Indices) -> NDArray[np.bool_]:
        """Rows x classes: whether the class wins if every member yet to be asked is sure of it.

        Every rule favours a class more as its probability grows, so nothing else can make it win.
        """
        sure = enumerate(np.eye(len(task.classes)))
        rule = self._rules[task]
        return np.column_stack(
            [rule.answers(self.for_task(task, rows, p)).winners == c for c, p in sure]
        )

    def _may_apply(self, task: Task, rows: Indices) -> NDArray[np.bool_]:
        if not task.parent or task.parent.task not in self._tasks:
            return np.ones(len(rows), bool)
        parent = self._tasks[task.parent.task]
        return self._may_win(parent, rows)[:, parent.classes.index(task.parent.label)]
