"""Posts to predictions: route by language, batch, ask the members, vote."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import torch

from exist_ensemble.data.language import check_language, detect_language
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.manifest import Manifest
from exist_ensemble.ensemble.vote import decide
from exist_ensemble.members.batches import inference_batches
from exist_ensemble.members.devices import this_process
from exist_ensemble.members.panel import Panel
from exist_ensemble.members.tokens import log_truncated, tokenise
from exist_ensemble.prediction import Prediction
from exist_ensemble.progress import log, progress_bar
from exist_ensemble.tasks import TASKS

CHUNK_ROWS = 8192  # sorted by length together; only one chunk's tokens and answers are held


class Predictor:
    """Under a launch, each process answers some batches and every process gets all the answers.

    The batches are those of a single process, so the answers are too.
    """

    def __init__(self, run: Path, manifest: Manifest) -> None:
        self.process = this_process()
        self._run, self._manifest = run, manifest
        self._tasks = manifest.in_state("trained")
        self._panels: dict[str, Panel] = {}

    def predict(self, posts: Sequence[Post]) -> Iterator[Prediction]:
        for post in posts:
            check_language(post.language, self._manifest.languages, post.origin)
        truncated: Counter[str] = Counter()
        own_rows = 0
        with progress_bar(self.process.is_main and len(posts) > 1) as bar:
            progress = bar.add_task("predicting", total=len(posts))
            for start in range(0, len(posts), CHUNK_ROWS):
                chunk = posts[start : start + CHUNK_ROWS]
                answers: dict[int, Prediction] = {}
                for number, (language, rows, tokens) in enumerate(self._batches(chunk, truncated)):
                    if number % self.process.count == self.process.index:
                        answers.update(zip(rows, self._answer(language, tokens), strict=True))
                    bar.advance(progress, len(rows))
                own_rows += len(answers)
                for share in self.process.gather(answers):
                    answers |= share
                yield from (answers[row] for row in range(len(chunk)))
        if self.process.count > 1:
            log.info(f"Process {self.process.index} predicted {own_rows} of {len(posts)} rows.")
        if self.process.is_main:
            for language, count in truncated.items():
                log_truncated(self.panel(language).tokenizer, language, count)

    def panel(self, language: str) -> Panel:
        if language not in self._panels:
            members = [m for m in self._manifest.members_of(self._tasks) if m.language == language]
            recipe, device = self._manifest.recipe, self.process.device
            self._panels[language] = Panel(self._run, members, recipe, device)
        return self._panels[language]

    def _batches(
        self, posts: Sequence[Post], truncated: Counter[str]
    ) -> Iterator[tuple[str, list[int], list[torch.Tensor]]]:
        languages, rules = self._manifest.languages, self._manifest.recipe.normalisation
        routes = [post.language or detect_language(post.text, languages) for post in posts]
        for language in sorted(set(routes)):
            rows = [row for row, route in enumerate(routes) if route == language]
            texts = [normalise(posts[row].text, rules) for row in rows]
            tokens, cut = tokenise(self.panel(language).tokenizer, texts)
            truncated[language] += cut
            for batch in inference_batches(tokens, self.process.device):
                yield language, [rows[i] for i in batch], [tokens[i] for i in batch]

    def _answer(self, language: str, tokens: Sequence[torch.Tensor]) -> Iterator[Prediction]:
        panel, tasks = self.panel(language), [TASKS[name] for name in self._tasks]
        answers = decide(tasks, len(tokens), partial(panel.probabilities, panel.encode(tokens)))
        for row in range(len(tokens)):
            labels, scores = {}, {}
            for task in tasks:
                answer = answers[task.name]
                labels[task.name] = task.labels[answer.winners[row]]
                scores[task.name] = dict(zip(task.labels, answer.scores[row].tolist(), strict=True))
            yield Prediction(language=language, labels=labels, scores=scores)
