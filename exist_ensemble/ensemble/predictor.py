"""Posts to predictions: route by language, batch, ask the members, vote."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from numbers import Real
from pathlib import Path

import numpy as np

from exist_ensemble.data.language import check_language, detect_language
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.manifest import Manifest
from exist_ensemble.ensemble.vote import Answer, Rule, decide, decide_sets, gated
from exist_ensemble.ensemble.voters import Tokenised, Voters
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.finegrained.panel import HierarchicalPanel
from exist_ensemble.members.batches import inference_batches
from exist_ensemble.members.devices import this_process
from exist_ensemble.members.member import Base, Member
from exist_ensemble.members.ngrams import NgramPanel
from exist_ensemble.members.panel import Panel
from exist_ensemble.members.tokens import log_truncated
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log, progress_bar
from exist_ensemble.tasks import ENSEMBLE, FINEGRAINED, SEXIST

CHUNK_ROWS = 8192  # sorted by length together; only one chunk's tokens and answers are held
AnyPanel = Panel | HierarchicalPanel | NgramPanel


class Predictor:
    """Under a launch, each process answers some batches and every process gets all the answers.

    The batches are those of a single process, so the answers are too.
    """

    def __init__(self, run: Path, manifest: Manifest) -> None:
        self.process = this_process()
        self._run, trained = run, manifest.in_state("trained")
        self._tasks = {
            name: [part.task(task) for task in trained if task in part.recipe.tasks]
            for name, part in manifest.parts.items()
        }
        self._parts = {name: part for name, part in manifest.parts.items() if self._tasks[name]}
        # The ensemble's if there is one, since it has members for each language.
        self._languages = next(iter(self._parts.values())).languages
        self._panels: dict[tuple[str, Base], AnyPanel] = {}

    def predict(
        self, posts: Sequence[Post], threshold: float | None = None
    ) -> Iterator[Prediction]:
        rules = self._rules(threshold)
        for post in posts:
            check_language(post.language, self._languages, post.origin)
        truncated: Counter[tuple[str, Base]] = Counter()
        seen, own_rows = set(), 0
        with progress_bar(self.process.is_main and len(posts) > 1) as bar:
            progress = bar.add_task("predicting", total=len(posts) * len(self._parts))
            for start in range(0, len(posts), CHUNK_ROWS):
                chunk = posts[start : start + CHUNK_ROWS]
                languages = [p.language or detect_language(p.text, self._languages) for p in chunk]
                seen |= {*languages}
                own: dict[tuple[str, int], Answer] = {}
                for number, (name, voters, rows, batch) in enumerate(
                    self._batches(chunk, languages, truncated)
                ):
                    if number % self.process.count == self.process.index:
                        for task, answers in self._answer(name, voters, batch, rules).items():
                            own.update(zip(((task, row) for row in rows), answers, strict=True))
                    bar.advance(progress, len(rows))
                own_rows += len({row for _, row in own})
                yield from self._predictions(languages, self.process.gather(own))
        if self.process.count > 1:
            log.info(f"Process {self.process.index} predicted {own_rows} of {len(posts)} rows.")
        if self.process.is_main:
            self._report(truncated, seen)

    def voters(self, name: str, language: str) -> Voters:
        """The members that the part `name` has for a language."""
        every = self._parts[name].members_of([task.name for task in self._tasks[name]])
        members = [member for member in every if language in member.base.languages]
        panels = {}
        for base, group in groupby(members, key=lambda member: member.base):
            if (name, base) not in self._panels:
                self._panels[name, base] = self._load(name, list(group))
            panels[base] = self._panels[name, base]
        return Voters(language, members, panels)

    def _load(self, name: str, members: Sequence[Member]) -> AnyPanel:
        recipe, device = self._parts[name].recipe, self.process.device
        if members[0].base.is_ngrams:
            return NgramPanel(self._run, members)
        if name == FINEGRAINED and (hierarchy := recipe.finegrained.hierarchy):
            return HierarchicalPanel(self._run, members, recipe, hierarchy, device)
        return Panel(self._run, members, recipe, device)

    def _batches(
        self, posts: Sequence[Post], languages: Sequence[str], truncated: Counter[tuple[str, Base]]
    ) -> Iterator[tuple[str, Voters, list[int], list[Tokenised]]]:
        for name, part in self._parts.items():
            routes = [*map(part.route, languages)]
            for language in sorted(set(routes)):
                rows = [row for row, route in enumerate(routes) if route == language]
                texts = [normalise(posts[row].text, part.recipe.normalisation) for row in rows]
                voters = self.voters(name, language)
                inputs, cut = voters.prepare(texts)
                truncated.update({(name, base): count for base, count in cut.items()})
                for batch in inference_batches(inputs, self.process.device):
                    yield name, voters, [rows[i] for i in batch], [inputs[i] for i in batch]

    def _answer(
        self, name: str, voters: Voters, batch: list[Tokenised], rules: Mapping[str, Rule]
    ) -> dict[str, list[Answer]]:
        poll, tasks = voters.hear(batch), self._tasks[name]
        if name == FINEGRAINED:
            members = poll(tasks[0], np.arange(len(batch))).probabilities
            return {name: decide_sets(tasks[0], members, self._parts[name].thresholds)}
        answers = decide(tasks, len(batch), lambda t, rows: rules[t.name].answers(poll(t, rows)))
        return {task.name: answers[task.name].by_row(task) for task in tasks}

    def _rules(self, threshold: float | None) -> dict[str, Rule]:
        rules = {t.name: self._parts[ENSEMBLE].rule(t.name) for t in self._tasks.get(ENSEMBLE, ())}
        if threshold is None:
            return rules
        if not (isinstance(threshold, Real) and 0 < threshold < 1):
            raise ExistError(f"Expected a threshold above 0 and below 1, found {threshold!r:.60}.")
        if SEXIST.task not in rules:
            raise ExistError(f"The threshold is for {SEXIST.task}, which {self._run} lacks.")
        return rules | {SEXIST.task: rules[SEXIST.task].with_threshold(threshold)}

    def _predictions(
        self, languages: Sequence[str], shares: Sequence[dict[tuple[str, int], Answer]]
    ) -> Iterator[Prediction]:
        every = {key: answer for share in shares for key, answer in share.items()}
        for row, language in enumerate(languages):
            answers: dict[str, Answer] = {}
            for task in (task for tasks in self._tasks.values() for task in tasks):
                answer, parent = every[task.name, row], task.parent
                if task.multi_label and parent:
                    answer = gated(answer, answers[parent.task], parent.label)
                answers[task.name] = answer
            yield Prediction(
                language=language,
                labels={task: answer.label for task, answer in answers.items()},
                scores={task: answer.scores for task, answer in answers.items()},
            )

    def _report(self, truncated: Counter[tuple[str, Base]], languages: set[str]) -> None:
        for (name, base), count in truncated.items():
            shown = name if name == FINEGRAINED else base.name
            log_truncated(shown, count, self._panels[name, base].limit)
        for name, part in self._parts.items():
            if foreign := sorted(languages - {*part.languages}):
                log.warning(
                    f"{name} was trained on {listed(part.languages)} only, so its answers for "
                    f"{listed(foreign)} posts are unreliable."
                )
