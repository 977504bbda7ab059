"""A stream of posts to a stream of predictions: route by language, ask the members, vote."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import cycle, groupby, islice
from numbers import Real
from pathlib import Path

from exist_ensemble.data.language import check_language, detect_language
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.hearing import Hearing, Need
from exist_ensemble.ensemble.journal import Journal
from exist_ensemble.ensemble.manifest import Manifest
from exist_ensemble.ensemble.vote import Answer, Rule, decide, gated
from exist_ensemble.ensemble.voters import Voters
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.members.batches import TOKENS_PER_BATCH
from exist_ensemble.members.peers import Peers
from exist_ensemble.members.tokeniser import log_truncated
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log, progress_bar
from exist_ensemble.tasks import FINEGRAINED, Task

CHUNK_ROWS = 4096  # all that is held in memory at once, and the most work that a kill can lose
BLOCK_TEXTS = 512  # of one language and of like length; a process takes whole blocks

Rules = Mapping[Task, Rule]
Question = tuple[str, str, str]
"""A part's name, the language of the members to ask, and a normalised text."""
Listener = Callable[[Sequence[Question], Hearing], None]
"""Is shown what the members said about each block."""


class Predictor:
    """Under a launch, each process answers some blocks and every process gets all the answers.

    The blocks are those of a single process, so the answers are too.
    """

    def __init__(self, run: Path, manifest: Manifest, listen: Listener | None = None) -> None:
        self._listen, self._languages = listen, manifest.languages
        self.process, tokens = _process(manifest)
        self._run, self._manifest, trained = run, manifest, manifest.in_state("trained")
        self.voters = {
            name: Voters(run, part, tasks, tokens)
            for name, part in manifest.parts.items()
            if (tasks := [part.task(task) for task in trained if task in part.recipe.tasks])
        }
        self._own_rows = 0

    def predict(
        self,
        posts: Iterable[Post],
        threshold: float | None = None,
        need: Need = Need.SCORES,
        total: int | None = None,
        journal: Path | None = None,
    ) -> Iterator[Prediction]:
        """With the folder `journal`, finished chunks are kept there and never computed again."""
        rules, stream = self.rules(threshold), iter(posts)
        kept = journal and Journal.of(journal, self._run, self._manifest, threshold, need.name)
        seen, rows, reused, self._own_rows = set(), 0, 0, 0
        with progress_bar(self.process.is_main and total != 1) as bar:
            progress = bar.add_task("predicting", total=total)
            while chunk := list(islice(stream, CHUNK_ROWS)):
                earlier = kept.read(chunk) if kept and self.process.is_main else None
                if predictions := self.process.gather(earlier)[0]:
                    reused += len(chunk)
                else:
                    predictions = self._chunk(
                        chunk, rules, need, lambda done: bar.advance(progress, done)
                    )
                    if kept and self.process.is_main:
                        kept.write(chunk, predictions)
                rows += len(chunk)
                bar.update(progress, completed=rows)
                seen |= {prediction.language for prediction in predictions}
                yield from predictions
        self._report(rows, reused, seen)

    def rules(self, threshold: float | None = None) -> dict[Task, Rule]:
        """The vote of each task."""
        rules = {
            task: voters.part.rule(task.name)
            for voters in self.voters.values()
            for task in voters.tasks
        }
        if threshold is None:
            return rules
        if not (isinstance(threshold, Real) and 0 < threshold < 1):
            raise ExistError(f"Expected a threshold above 0 and below 1, found {threshold!r:.60}.")
        first = next(iter(rules), None)
        if not first or first.multi_label or len(first.classes) != 2:
            raise ExistError(
                f"The threshold is for task1, which {self._run} lacks, or for another first task "
                "with two labels."
            )
        return rules | {first: rules[first].with_threshold(threshold)}

    def questions(self, post: Post, language: str) -> list[Question]:
        return [
            (name, each.part.route(language), normalise(post.text, each.part.recipe.normalisation))
            for name, each in self.voters.items()
        ]

    def _language(self, post: Post) -> str:
        check_language(post.language, self._languages, post.origin)
        return post.language or detect_language(post.text, self._languages)

    def _chunk(
        self, posts: Sequence[Post], rules: Rules, need: Need, advance: Callable[[float], None]
    ) -> list[Prediction]:
        languages = [self._language(post) for post in posts]
        questions = list(map(self.questions, posts, languages))
        repeats = Counter(question for row in questions for question in row)
        own: dict[Question, dict[str, Answer]] = {}
        # Dealt there and back, so that the first process does not always get the longer texts.
        turns = cycle([*range(self.process.count), *reversed(range(self.process.count))])
        for block, turn in zip(_blocks(repeats), turns, strict=False):
            if turn == self.process.index:
                own.update(zip(block, self._answers(block, rules, need), strict=True))
            advance(sum(repeats[question] for question in block) / len(self.voters))
        self._own_rows += sum(any(question in own for question in row) for row in questions)
        every = {q: answers for share in self.process.gather(own) for q, answers in share.items()}
        return [
            self._prediction(language, {t: a for q in row for t, a in every[q].items()}, need)
            for language, row in zip(languages, questions, strict=True)
        ]

    def _answers(self, block: list[Question], rules: Rules, need: Need) -> list[dict[str, Answer]]:
        name, language, _ = block[0]
        voters, rows = self.voters[name], len(block)
        # The 2021 submissions hold labels alone. Other tasks' scores are submitted and evaluated.
        if need is Need.SCORES and not voters.part.recipe.has_2021_tasks:
            need = Need.EVERYTHING
        hearing = voters.hear(language, [text for *_, text in block], rules, need)
        if self._listen:
            self._listen(block, hearing)
        answers = decide(
            voters.tasks,
            rows,
            lambda task, asked: rules[task].answers(hearing.poll(task, asked)),
            everywhere=need is Need.EVERYTHING,
        )
        by_task = {task.name: answers[task.name].by_row(task) for task in voters.tasks}
        return [{task: each[row] for task, each in by_task.items()} for row in range(rows)]

    def _prediction(self, language: str, answers: dict[str, Answer], need: Need) -> Prediction:
        for task in (task for voters in self.voters.values() for task in voters.tasks):
            if task.name == FINEGRAINED and (parent := task.parent):
                answers[task.name] = gated(answers[task.name], answers[parent.task], parent.label)
        return Prediction(
            language=language,
            # Copies, because a repeated text's predictions all come from one answer.
            labels={task: copy(answer.label) for task, answer in answers.items()},
            # A vote that stopped early has the full vote's labels, but not its scores.
            scores={} if need is Need.LABELS else {t: copy(a.scores) for t, a in answers.items()},
        )

    def _report(self, rows: int, reused: int, languages: set[str]) -> None:
        truncated: Counter[tuple[str, str]] = Counter()
        for voters in self.voters.values():
            truncated += sum(self.process.gather(voters.truncated), Counter())
            voters.truncated.clear()
        if self.process.count > 1:
            log.info(f"Process {self.process.index} predicted {self._own_rows} of {rows} rows.")
        if not self.process.is_main:
            return
        if reused:
            log.info(f"Kept the answers that an earlier command gave for {reused:,} rows.")
        for (name, limit), count in truncated.items():
            log_truncated(name, count, limit)
        for name, voters in self.voters.items():
            if foreign := sorted(languages - {*voters.part.languages}):
                log.warning(
                    f"{name} was trained on {listed(voters.part.languages)} only, so its answers "
                    f"for {listed(foreign)} posts are unreliable."
                )


def _process(manifest: Manifest) -> tuple[Peers, int]:
    """This process, and how many tokens suit a batch on its device."""
    exported = all(part.exported for part in manifest.parts.values())
    if exported and os.environ.get("WORLD_SIZE", "1") == "1":
        return Peers(), TOKENS_PER_BATCH["onnx"]
    from exist_ensemble.members.devices import this_process

    return this_process(), TOKENS_PER_BATCH["onnx" if exported else this_process().device.type]


def _blocks(questions: Iterable[Question]) -> Iterator[list[Question]]:
    ordered = sorted(questions, key=lambda question: (question[:2], -len(question[2])))
    for _, group in groupby(ordered, key=lambda question: question[:2]):
        same = list(group)
        size = math.ceil(len(same) / math.ceil(len(same) / BLOCK_TEXTS))
        yield from (same[start : start + size] for start in range(0, len(same), size))
