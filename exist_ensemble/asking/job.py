"""The three forms of `ask`, from their files to their tables. All is checked before any is sent."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from exist_ensemble.answers.kept import Survey
from exist_ensemble.asking.classification import Classification
from exist_ensemble.asking.definitions import defined_tasks
from exist_ensemble.asking.examples import read_examples
from exist_ensemble.asking.pictures import Pictures
from exist_ensemble.asking.prose import Description, Translation
from exist_ensemble.asking.server import Server
from exist_ensemble.asking.table import Form, write_answers
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.records import Table
from exist_ensemble.data.files.shards import files_of
from exist_ensemble.data.posts import Post, posts_of, read_input
from exist_ensemble.data.splits.descriptions import Descriptions
from exist_ensemble.errors import ExistError
from exist_ensemble.files import Output

_SHOTS = 2


@dataclass(frozen=True)
class Job:
    file: Path
    server: Server
    out: Path
    reading: ReadOptions
    prompt: Path | None
    parallel: int
    overwrite: bool

    def translate(self, to: str | None) -> None:
        self._write(Translation(self.prompt, to), "table of translations")

    def describe(self, pictures: Path | None) -> None:
        found = Pictures(pictures or (self.file if self.file.is_dir() else self.file.parent))
        found.check(self._posts, self.file)
        self._write(Description(self.prompt, found), "table of descriptions")

    def classify(
        self,
        task: Sequence[str] | None,
        recipe: str | None,
        definitions: Path | None,
        examples: Path | None,
        shots: int | None,
        descriptions: Path | None,
        keep_columns: bool,
    ) -> None:
        if shots and not examples:
            raise ExistError("--shots counts the examples to show.", "Add --examples FILE.")
        defined = defined_tasks(self._table, task or (), recipe, definitions)
        tasks, survey = [each.task for each in defined], Survey()
        shown = read_examples(examples, tasks, self._posts) if examples else []
        described = Descriptions([str(descriptions)]) if descriptions else None
        for post in self._posts:
            if keep_columns:
                survey.add(post)
            if described:
                described.of(post.id, post.text)  # refuses a post that it lacks
        kept = survey.kept(self._table, [each.name for each in tasks]) if keep_columns else []
        form = Classification(self.prompt, defined, shown, shots or _SHOTS, described, kept)
        self._write(form, "table of a language model's answers", examples, descriptions)

    @cached_property
    def _table(self) -> Table:
        return read_input(self.file, (), self.reading)

    @cached_property
    def _posts(self) -> list[Post]:
        return posts_of(self._table)

    def _write(self, form: Form, kind: str, *read: Path | None) -> None:
        inputs = [file for path in (self.file, *read) if path for file in files_of(path)]
        output = Output(self.out, kind, self.overwrite, inputs)
        write_answers(form, self._posts, self.server, output, self.parallel)
