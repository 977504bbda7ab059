"""The options that several commands share."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from exist_ensemble.cli.groups import Group
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.recipe import parse_yaml
from exist_ensemble.run.hub import new_run_folder, run_folder


def run_to_read(what: str) -> Any:
    return typer.Option(metavar="DIR|hf://USER/REPO", parser=run_folder, help=what)


def run_to_write(what: str) -> Any:
    return typer.Option(metavar="DIR", parser=new_run_folder, help=what)


Run = Annotated[Path, run_to_read("The run.")]
RunOrReady = Annotated[Path | None, run_to_read("The run; else the ready model.")]
File = Annotated[
    Path | None, typer.Argument(metavar="[FILE]", help="A table of posts; else the bundled sample.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a dotted recipe key. Repeatable."),
]
Tasks = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Train only this task. Repeatable.")
]
Golds = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE|DIR", help="EXIST's gold files for FILE's posts. Repeatable."),
]
Unlabelled = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Posts for adaptation and auxiliary tasks.")
]
Negatives = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Harmless posts, for a multi-task member.")
]
Validation = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Labelled posts to validate on.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a run with another recipe or other data.")
]
OverwriteOut = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace an --out that was edited, or is of another kind."),
]
Json = Annotated[bool, typer.Option("--json", help="Print every figure, as JSON.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="The header, dotted path or position of text, id, language or a task. Repeatable.",
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Read only the rows with this value. Repeatable."),
]
FirstPass = Annotated[
    bool,
    typer.Option("--first-pass", help="Let a cheap model settle clear negatives. It misses a few."),
]
NoHeader = Annotated[
    bool, typer.Option("--no-header", help="The first line is a row. Give --column positions.")
]
Quotes = Annotated[
    bool | None,
    typer.Option("--quotes/--no-quotes", help="Whether quotes enclose cells, where it is unclear."),
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label", metavar="TASK.VALUE=LABEL", help="What a file's own label means. Repeatable."
    ),
]
Annotators = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TRAIT=VALUE",
        help="Take the labels from these annotators alone, as in gender=F. Repeatable.",
    ),
]


def overrides_of(settings: list[str] | None) -> dict[str, Any]:
    pairs = _single("--set", "KEY=VALUE, as in training.learning_rate=1e-4", settings).items()
    # YAML reserves a leading @, which a mention token is likely to have.
    return {k: v if v.startswith("@") else parse_yaml(v, f"--set {k}={v}") for k, v in pairs}


def training_overrides(reading: ReadOptions, settings: list[str] | None) -> dict[str, Any]:
    """A training keeps in its recipe how its file is read."""
    given = {"where": reading.where or None, "header": reading.header and None}
    return (
        {f"columns.{role}": name for role, name in reading.columns.items()}
        | {f"label_map.{task}": values for task, values in reading.label_map.items()}
        | {k: v for k, v in (given | {"quotes": reading.quotes}).items() if v is not None}
        | {f"annotators.{trait}": values for trait, values in reading.annotators.items()}
        | overrides_of(settings)
    )


def read_options(
    columns: Columns = None,
    where: Where = None,
    no_header: NoHeader = False,
    quotes: Quotes = None,
    labels: Labels = None,
    annotators: Annotators = None,
) -> ReadOptions:
    rows = _values("--where", "NAME=VALUE, as in split=test", where)
    group = _values("--annotators", "TRAIT=VALUE, as in gender=F", annotators)
    label_map: dict[str, dict[str, str]] = {}
    form = "TASK.VALUE=LABEL, as in task1.2=sexist"
    for key, label in _single("--label", form, labels).items():
        task, dot, value = key.partition(".")
        if not dot:
            raise ExistError(f"--label expects {form}; found '{key}={label}'.")
        label_map.setdefault(task, {})[value] = label
    named = _single("--column", "ROLE=NAME, as in text=Body", columns)
    return ReadOptions(named, rows, {}, label_map, not no_header, quotes, annotators=group)


def _for_posts(
    columns: Columns = None, where: Where = None, no_header: NoHeader = False, quotes: Quotes = None
) -> ReadOptions:
    return read_options(columns, where, no_header, quotes)


Reading = Annotated[ReadOptions, Group(_for_posts)]
LabelledReading = Annotated[ReadOptions, Group(read_options)]


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """What every command that trains a recipe takes beside it."""

    task: Tasks = None
    settings: Settings = None
    gold: Golds = None
    reading: LabelledReading
    unlabelled: Unlabelled = None
    negatives: Negatives = None
    validation: Validation = None

    @property
    def overrides(self) -> dict[str, Any]:
        return training_overrides(self.reading, self.settings)

    @property
    def files(self) -> dict[str, Path]:
        names = ("unlabelled", "negatives", "validation")
        return {name: path for name in names if (path := getattr(self, name))}


Training = Annotated[TrainingOptions, Group(TrainingOptions)]


def _single(option: str, form: str, given: list[str] | None) -> dict[str, str]:
    values = _values(option, form, given)
    for key in (key for key, own in values.items() if len({*own}) > 1):
        raise ExistError(
            f"{option} {key} takes one value, but was given {listed(values[key])}.", "Keep one."
        )
    return {key: own[0] for key, own in values.items()}


def _values(option: str, form: str, given: list[str] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for name, value in _pairs(option, form, given):
        values.setdefault(name, []).append(value)
    return values


def _pairs(option: str, form: str, given: list[str] | None) -> Iterator[tuple[str, str]]:
    for pair in given or ():
        key, equals, value = pair.partition("=")
        if not (key.strip() and equals):
            raise ExistError(f"{option} expects {form}; found {pair!r}.")
        yield key.strip(), value
