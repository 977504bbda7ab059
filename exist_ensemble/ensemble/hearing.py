"""What one language's members have said so far about some rows, and whom it is worth asking."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from exist_ensemble.ensemble.vote import Indices, Poll, Rule, for_task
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
        self._language, self._rules, self._need = language, rules, need
        self._tasks = {task.name: task for task in rules}
        self.said = {m: np.full((rows, len(m.task.classes)), np.nan) for m in members}
        """Each member's probabilities, which are NaN where it has not been asked."""

    def worth_asking(self, member: Member, rows: Indices) -> NDArray[np.bool_]:
        if self._need is Need.EVERYTHING or member.task.multi_label:
            return np.ones(len(rows), bool)
        worth = np.zeros(len(rows), bool)
        for task in (task for task in self._rules if task.name in member.serves):
            open_ = self._may_apply(task, rows)
            if self._need is Need.LABELS:
                open_ &= self._may_win(task, rows).sum(axis=1) > 1
            worth |= open_
        return worth

    def poll(self, task: Task, rows: Indices, unasked: NDArray[np.float64] | None = None) -> Poll:
        """Where a member was not asked, it counts as saying `unasked`, or else as undecided."""
        members = [member for member in self.said if task.name in member.serves]
        said = np.stack(
            [
                for_task(task, self.said[m][rows]) if m.is_joint else self.said[m][rows]
                for m in members
            ]
        )
        stand_in = 1 / len(task.classes) if unasked is None else unasked
        seats = [member.seat for member in members]
        return Poll(self._language, seats, np.where(np.isnan(said), stand_in, said))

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
        if not task.parent:
            return np.ones(len(rows), bool)
        parent = self._tasks[task.parent.task]
        return self._may_win(parent, rows)[:, parent.classes.index(task.parent.label)]
