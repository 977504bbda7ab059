"""A batch of posts to their answers: screen, route by language, run the members, vote."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import product
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.ensemble.gate import gated
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Indices, Probabilities, Rule
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.inference.first_pass import FirstPass
from exist_ensemble.inference.members import GroupAnswer, GroupMembers
from exist_ensemble.inference.screening import screen
from exist_ensemble.prediction import Prediction
from exist_ensemble.processes import ProcessGroup, this_process
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.run.task_group import learnt_key
from exist_ensemble.tasks import Task


@dataclass(frozen=True)
class AnswerOptions:
    threshold: float | None = None
    """The first task's, in place of the run's own rule."""
    need: Need = Need.SCORES
    every_row: bool = False
    """Whether even an empty or foreign post is answered, as in a submission."""


USUAL = AnswerOptions()


class Detailed(NamedTuple):
    prediction: Prediction
    by_member: dict[Member, Probabilities]
    """The probabilities of each member's outputs."""


def member_outputs(
    members: Iterable[Member], detailed: Sequence[Detailed]
) -> Iterator[tuple[Member, Indices, Probabilities]]:
    """Each member that answered any rows, with those rows and its probabilities for them."""
    for member in members:
        if len(rows := np.flatnonzero([member in each.by_member for each in detailed])):
            yield member, rows, np.stack([detailed[row].by_member[member] for row in rows.tolist()])


def _cores() -> int:
    given = os.environ.get("OMP_NUM_THREADS", "")
    return (int(given) if given.isdecimal() else 0) or os.cpu_count() or 1


@dataclass(frozen=True)
class Resources:
    """By default, what this process was started with."""

    processes: ProcessGroup = field(default_factory=this_process)
    threads: int = field(default_factory=_cores)


class Predictor:
    """Threads may share it. A language's members are read when its first post arrives."""

    def __init__(
        self,
        run: Path,
        manifest: Manifest,
        resources: Resources | None = None,
        first_pass: bool = False,
    ) -> None:
        self.run, self.manifest, self.resources = run, manifest, resources or Resources()
        self.first_pass = FirstPass(run, manifest) if first_pass else None
        self._screening = manifest.languages, manifest.language_detector
        self._groups = {
            name: GroupMembers(run, manifest, name, self.resources.threads)
            for name, group in manifest.groups.items()
            if group.recipe.tasks.keys() & {*manifest.in_state("trained")}
        }
        self._apart = {name for group in manifest.groups.values() for name in group.recipe.apart}
        self._learnt = {key for group in manifest.groups.values() for key in group.learnt}

    def answer(self, posts: Sequence[Post], options: AnswerOptions = USUAL) -> list[Prediction]:
        """One for each post, which on a CPU depends on no other. It logs and keeps nothing."""
        return [each.prediction for each in self.in_detail(posts, options)]

    def in_detail(self, posts: Sequence[Post], options: AnswerOptions = USUAL) -> list[Detailed]:
        """The members' probabilities come with `Need.EVERYTHING`, which skips the first pass."""
        rules = self._rules(options.threshold)
        screened = [screen(post, *self._screening) for post in posts]
        languages = {
            row: language
            for row, (language, reason) in enumerate(screened)
            if options.every_row or not reason
        }
        found = self._by_group(posts, languages, rules, options)
        return [
            self._joined(post, language, reason, found[row], rules, options.need)
            if row in languages
            else self._unanswered(post, reason, rules, options.need)
            for row, (post, (language, reason)) in enumerate(zip(posts, screened, strict=True))
        ]

    @property
    def has_learnt(self) -> bool:
        """Whether `train --from` taught it texts, so that its answers say which."""
        return bool(self._learnt)

    @property
    def is_on_accelerator(self) -> bool:
        """Whether any member that has been read so far is."""
        return any(own.is_on_accelerator for own in self._groups.values())

    def reads_text(self, language: str) -> bool:
        return all(own.reads_text(own.group.route(language)) for own in self._groups.values())

    def _rules(self, threshold: float | None) -> dict[Task, Rule]:
        rules = {t: own.group.rule(t.name) for own in self._groups.values() for t in own.tasks}
        if threshold is None:
            return rules
        if not (isinstance(threshold, Real) and 0 < threshold < 1):
            raise ExistError(f"Expected a threshold above 0 and below 1, found {threshold!r:.60}.")
        if (first := next(iter(rules))).multi_label or len(first.classes) != 2:
            raise ExistError(
                f"The threshold is for task1, which {self.run} lacks, or for another first task "
                "with two labels."
            )
        return rules | {first: rules[first].with_threshold(threshold)}

    def _by_group(
        self,
        posts: Sequence[Post],
        languages: Mapping[int, str],
        rules: Mapping[Task, Rule],
        options: AnswerOptions,
    ) -> dict[int, list[GroupAnswer]]:
        """For the rows that are in `languages`."""
        found, rows = defaultdict[int, list[GroupAnswer]](list), [*languages]
        if self.first_pass and options.need is not Need.EVERYTHING:
            texts = [posts[row].text for row in rows]
            settled = self.first_pass.settled(texts, [*languages.values()], rules)
            found.update({rows[place]: [GroupAnswer(each)] for place, each in settled.items()})
            rows = [row for row in rows if row not in found]
        alike = defaultdict(list)
        for own, row in product(self._groups.values(), rows):
            if options.every_row or languages[row] in own.group.languages:
                has_key = own.is_keyed and posts[row].has_id
                alike[own, own.group.route(languages[row]), has_key].append(row)
        # All are tokenised first, so that a GPU does not wait for that between them.
        blocks = [
            (own, block, own.read([posts[row] for row in block], language))
            for (own, language, _), block in alike.items()
        ]
        for own, block, read in blocks:
            for row, answer in zip(block, own.answer(read, rules, options.need), strict=True):
                found[row].append(answer)
        return found

    def _joined(
        self,
        post: Post,
        language: str,
        reason: str | None,
        groups: Sequence[GroupAnswer],
        rules: Mapping[Task, Rule],
        need: Need,
    ) -> Detailed:
        answers = {task: answer for own in groups for task, answer in own.answers.items()}
        notes = [note for own in groups for note in own.notes]
        if reason:
            notes.append(f"answered although unfit for it ({reason.partition(':')[0]})")
        for name, own in self._groups.items():
            if language not in own.group.languages:
                how = "answered unreliably" if own.tasks[0].name in answers else "left unanswered"
                notes.append(f"{how} by {name}, which learnt only {listed(own.group.languages)}")
        for task in rules:
            if task.name in answers and task.name in self._apart:
                answers[task.name] = gated(task, answers, rules)
        # Copies, because a repeated text's predictions all come from one answer.
        given = {task.name: answers.get(task.name) for task in rules}
        labels = {name: each and copy(each.label) for name, each in given.items()}
        # A vote that stopped early has the full vote's labels, but not its scores.
        scores = {
            n: each and copy(each.scores) for n, each in given.items() if need is not Need.LABELS
        }
        prediction = Prediction(
            language=language,
            labels=labels,
            scores=scores,
            learnt=self._was_taught(post),
            span=groups[0].span,
            notes=tuple(notes),
        )
        return Detailed(prediction, {m: p for own in groups for m, p in own.by_member.items()})

    def _unanswered(
        self, post: Post, reason: str | None, tasks: Iterable[Task], need: Need
    ) -> Detailed:
        labels = dict.fromkeys(task.name for task in tasks)
        prediction = Prediction(
            language=post.language,
            labels=labels,
            scores={} if need is Need.LABELS else dict(labels),
            unanswered=reason,
            learnt=self._was_taught(post),
        )
        return Detailed(prediction, {})

    def _was_taught(self, post: Post) -> bool | None:
        return learnt_key(post.text) in self._learnt if self._learnt else None
