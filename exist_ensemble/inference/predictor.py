"""A stream of posts to a stream of predictions: route by language, run the members, vote."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, groupby, islice
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from exist_ensemble.data.detection import detect_language
from exist_ensemble.data.language import check_language
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.early_exit import Need
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Answer, Indices, Probabilities, Rule, decide, gated
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.inference.chunk_cache import ChunkCache
from exist_ensemble.inference.first_pass import FirstPass
from exist_ensemble.inference.members import Call, GroupMembers
from exist_ensemble.models.tokeniser import log_truncated
from exist_ensemble.prediction import Prediction
from exist_ensemble.processes import ProcessGroup, this_process
from exist_ensemble.progress import log, progress_bar
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.tasks import FINEGRAINED, Task, group_of

CHUNK_ROWS = 4096  # all that is held in memory at once, and the most work that a kill can lose
BLOCK_TEXTS = 512  # of one language and of like length; a process takes whole blocks

_Answered = tuple[dict[str, Answer], dict[Member, Probabilities]]


class RoutedText(NamedTuple):
    group: str
    language: str
    """That of the members to run."""
    texts: tuple[str, ...]
    """One post, under each of the group's normalisations."""
    key: str = ""
    """The post's, if it has one and a member needs it."""

    @property
    def block_key(self) -> tuple[str, str, bool]:
        return self.group, self.language, bool(self.key)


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


@dataclass(frozen=True)
class Tally:
    """What the log has to say about some predictions."""

    truncated: Counter[tuple[str, str]] = field(default_factory=Counter)
    languages: set[str] = field(default_factory=set)
    left_out: set[str] = field(default_factory=set)

    def add(self, other: "Tally") -> None:
        self.truncated.update(other.truncated)
        self.languages.update(other.languages)
        self.left_out.update(other.left_out)


def _cores() -> int:
    given = os.environ.get("OMP_NUM_THREADS", "")
    return (int(given) if given.isdecimal() else 0) or os.cpu_count() or 1


@dataclass(frozen=True)
class Resources:
    """By default, what this process was started with."""

    processes: ProcessGroup = field(default_factory=this_process)
    threads: int = field(default_factory=_cores)
    isolated: bool = False
    """Whether an int8 graph takes one text at a time, so that no other affects its rounding."""


class Predictor:
    """Under a launch, each process answers some blocks and every process gets all the answers.

    The blocks are those of a single process, so the answers are too.
    """

    def __init__(
        self, run: Path, manifest: Manifest, resources: Resources, first_pass: bool = False
    ) -> None:
        self.first_pass = FirstPass(run, manifest) if first_pass else None
        self.run, self.manifest, self._processes = run, manifest, resources.processes
        self._languages, self._detector = manifest.languages, manifest.language_detector
        names = dict.fromkeys(map(group_of, manifest.in_state("trained")))
        options = resources.threads, resources.isolated
        self._groups = {name: GroupMembers(run, manifest, name, *options) for name in names}

    def predict(
        self,
        posts: Iterable[Post],
        threshold: float | None = None,
        need: Need = Need.SCORES,
        total: int | None = None,
        cache: Path | None = None,
        tally: Tally | None = None,
    ) -> Iterator[Prediction]:
        """With the folder `cache`, finished chunks are kept there and never computed again.

        With a `tally`, the warnings are added to it, for a later `report`.
        """
        call, stream = Call(self._rules(threshold), need), iter(posts)
        is_main, kept = self._processes.is_main, None
        if cache and is_main:
            options = threshold, need.name, bool(self.first_pass)
            unused = {} if self.first_pass else {"first_pass": None}
            kept = ChunkCache.of(cache, self.run, self.manifest.model_copy(update=unused), *options)
        languages, rows, reused = set(), 0, 0
        with progress_bar(is_main and total != 1) as bar:
            advance = partial(bar.advance, progress := bar.add_task("predicting", total=total))
            while chunk := list(islice(stream, CHUNK_ROWS)):
                if predictions := self._processes.gather(kept and kept.read(chunk))[0]:
                    reused += len(chunk)
                else:
                    predictions = self._predictions(chunk, call, advance)
                    if kept:
                        kept.write(chunk, predictions)
                bar.update(progress, completed=(rows := rows + len(chunk)))
                languages |= {prediction.language for prediction in predictions}
                yield from predictions
        if reused and is_main:
            log.info(f"Kept the answers that an earlier command gave for {reused:,} rows.")
        (tally.add if tally else self.report)(Tally(call.truncated, languages, call.left_out))

    def in_detail(self, posts: Sequence[Post], threshold: float | None = None) -> list[Detailed]:
        """With every member's probabilities, for analysis."""
        if self._processes.count > 1:
            raise ExistError("This command takes one process. Start it without a launcher.")
        call = Call(self._rules(threshold), Need.EVERYTHING)
        with progress_bar() as bar:
            advance = partial(bar.advance, bar.add_task("predicting", total=len(posts)))
            detailed = self._chunk(posts, call, advance)
        languages = {each.prediction.language for each in detailed}
        self.report(Tally(call.truncated, languages, call.left_out))
        return detailed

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

    def reads_text(self, language: str) -> bool:
        return all(own.reads_text(own.group.route(language)) for own in self._groups.values())

    def language_of(self, post: Post) -> str:
        check_language(post.language, self._languages, post.origin)
        return post.language or detect_language(post.text, self._languages, self._detector)

    def _route(self, post: Post) -> tuple[str, list[RoutedText]]:
        language, forms = self.language_of(post), partial(normalise, post.text)
        return language, [
            RoutedText(
                name,
                own.group.route(language),
                tuple(map(forms, own.normalisations)),
                post.key if own.is_keyed else "",
            )
            for name, own in self._groups.items()
        ]

    def _predictions(
        self, posts: Sequence[Post], call: Call, advance: Callable[[float], None]
    ) -> list[Prediction]:
        found: dict[int, Prediction] = {}
        if self.first_pass:
            languages = [*map(self.language_of, posts)]
            settled = self.first_pass.settled([post.text for post in posts], languages, call.rules)
            for row, answers in settled.items():
                found[row] = self._joined(languages[row], [(answers, {})], call).prediction
            advance(len(found))
        rest = iter(self._chunk([p for n, p in enumerate(posts) if n not in found], call, advance))
        return [found.get(row) or next(rest).prediction for row in range(len(posts))]

    def _chunk(
        self, posts: Sequence[Post], call: Call, advance: Callable[[float], None]
    ) -> list[Detailed]:
        routed = [self._route(post) for post in posts]
        index, count = self._processes.index, self._processes.count
        repeats = Counter(text for _, texts in routed for text in texts)
        own: dict[RoutedText, _Answered] = {}
        # Dealt there and back, so that the first process does not always get the longer texts.
        turns = cycle([*range(count), *reversed(range(count))])
        for block, turn in zip(_blocks(repeats), turns, strict=False):
            if turn == index:
                own.update(zip(block, self._answers(block, call), strict=True))
            advance(sum(repeats[text] for text in block) / len(self._groups))
        if count > 1:
            share = sum(any(text in own for text in texts) for _, texts in routed)
            log.info(f"Process {index} predicted {share} of {len(posts)} rows.")
        for others in self._processes.gather(own):
            own |= others
        return [self._joined(language, [own[t] for t in texts], call) for language, texts in routed]

    def _answers(self, block: list[RoutedText], call: Call) -> list[_Answered]:
        members, need = self._groups[block[0].group], call.need
        # The 2021 submissions hold labels alone. Other tasks' scores are submitted and evaluated.
        if need is Need.SCORES and not members.group.recipe.has_2021_tasks:
            need = Need.EVERYTHING
        texts, keys = [each.texts for each in block], [each.key for each in block if each.key]
        found = members.predict_proba(block[0].language, texts, call, need, keys)
        answers = decide(
            members.tasks,
            len(block),
            lambda task, rows: call.rules[task].answers(found.for_task(task, rows)),
            everywhere=need is Need.EVERYTHING,
        )
        by_task = {task.name: answers[task.name].by_row(task) for task in members.tasks}
        kept = found.probabilities.items() if call.need is Need.EVERYTHING else ()
        return [
            ({task: each[row] for task, each in by_task.items()}, {m: p[row] for m, p in kept})
            for row in range(len(block))
        ]

    def _joined(self, language: str, groups: list[_Answered], call: Call) -> Detailed:
        answers = {task: answer for own, _ in groups for task, answer in own.items()}
        for task in call.rules:
            if task.name == FINEGRAINED and (parent := task.parent):
                answers[task.name] = gated(answers[task.name], answers[parent.task], parent.label)
        # Copies, because a repeated text's predictions all come from one answer.
        labels = {task: copy(answer.label) for task, answer in answers.items()}
        # A vote that stopped early has the full vote's labels, but not its scores.
        scores = {t: copy(a.scores) for t, a in answers.items() if call.need is not Need.LABELS}
        by_member = {member: p for _, own in groups for member, p in own.items()}
        return Detailed(Prediction(language=language, labels=labels, scores=scores), by_member)

    def report(self, tally: Tally) -> None:
        counts = self._processes.gather(tally.truncated)
        truncated: Counter[tuple[str, str]] = sum(counts, Counter())
        if not self._processes.is_main:
            return
        for (name, limit), count in truncated.items():
            log_truncated(name, count, limit)
        if tally.left_out:
            log.warning(
                f"Texts without an id are answered without {listed(sorted(tally.left_out))}. The "
                "vote was fitted with every member, so its scores may be less well calibrated."
            )
        for name, own in self._groups.items():
            if foreign := sorted(tally.languages - {*own.group.languages}):
                log.warning(
                    f"{name} was trained on {listed(own.group.languages)} only, so its answers "
                    f"for {listed(foreign)} posts are unreliable."
                )


def _blocks(routed: Iterable[RoutedText]) -> Iterator[list[RoutedText]]:
    ordered = sorted(routed, key=lambda each: (each.block_key, -len(each.texts[0])))
    for _, alike in groupby(ordered, key=lambda each: each.block_key):
        same = list(alike)
        size = math.ceil(len(same) / math.ceil(len(same) / BLOCK_TEXTS))
        yield from (same[start : start + size] for start in range(0, len(same), size))
