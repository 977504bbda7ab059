"""What one language's members have said so far about some rows, and whom it is worth asking."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.ensemble.vote import Indices, Poll, Rule
from exist_ensemble.members.member import Member
from exist_ensemble.tasks import Task


class Need(Enum):
    LABELS = auto()
    """A member is asked only where its answer could still change a label."""
    SCORES = auto()
    """Every member is asked, but a child task's only where the parent's label leads to it."""
    EVERYTHING = auto()


class Hearing:
    def __init__(
        self,
        language: str,
        members: Sequence[Member],
        rows: int,
        rules: Mapping[Task, Rule],
        need: Need,
    ) -> None:
        """`rules` has those of the members' tasks, and no others."""
        self._language, self._rules, self._need = language, rules, need
        self._tasks = {task.name: task for task in rules}
        self.said = {m: np.full((rows, len(m.head.classes)), np.nan) for m in members}
        """Each member's probabilities, which are NaN where it has not been asked."""

    def worth_asking(self, member: Member, rows: Indices) -> NDArray[np.bool_]:
        worth = np.full(len(rows), self._need is Need.EVERYTHING)
        for task in (task for task in member.head.tasks if task in self._rules):
            if worth.all():
                break
            open_ = self._may_apply(task, rows)
            if self._need is Need.LABELS and not (task.multi_label or task.refines):
                open_ &= self._may_win(task, rows).sum(axis=1) > 1
            worth |= open_
        return worth

    def poll(self, task: Task, rows: Indices, unasked: NDArray[np.float64] | None = None) -> Poll:
        """Where a member was not asked, it counts as saying `unasked`, or else as undecided."""
        own = {m: said for m, said in self.said.items() if task.name in m.serves}
        said = np.stack([member.head.for_task(task, said[rows]) for member, said in own.items()])
        said = np.where(np.isnan(said), 1 / len(task.classes) if unasked is None else unasked, said)
        return Poll(self._language, [member.seat for member in own], said, task.multi_label)

    def _may_win(self, task: Task, rows: Indices) -> NDArray[np.bool_]:
        """Rows x classes: whether the class wins if every member yet to be asked is sure of it.

        Every rule favours a class more as its probability grows, so nothing else can make it win.
        """
        sure = enumerate(np.eye(len(task.classes)))
        rule = self._rules[task]
        return np.column_stack(
            [rule.answers(self.poll(task, rows, p)).winners == c for c, p in sure]
        )

    def _may_apply(self, task: Task, rows: Indices) -> NDArray[np.bool_]:
        if not task.parent or task.parent.task not in self._tasks:
            return np.ones(len(rows), bool)
        parent = self._tasks[task.parent.task]
        return self._may_win(parent, rows)[:, parent.classes.index(task.parent.label)]
