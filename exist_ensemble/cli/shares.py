"""The commands of a study: from a table of answers to shares with intervals."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from exist_ensemble.cli.options import Columns, Json, Labels, OverwriteOut, Where, read_options
from exist_ensemble.cli.printing import print_table
from exist_ensemble.errors import ExistError

if TYPE_CHECKING:
    from exist_ensemble.shares.findings import Findings

Answers = Annotated[str, typer.Argument(metavar="ANSWERS", help="A table that predict wrote.")]
TaskName = Annotated[str | None, typer.Option(metavar="NAME", help="By default the table's first.")]
_GOLD = typer.Option(metavar="FILE", help="A random sample with a person's labels. Repeatable.")

_MOST_PERIODS = 24  # the latest, which a terminal shows


def sample(
    answers: Answers,
    size: Annotated[int, typer.Option(metavar="N", help="How many posts to draw.")],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="An .xlsx workbook, or .csv, .tsv or .jsonl.")
    ],
    purpose: Annotated[
        Literal["estimate", "training"],
        typer.Option("--for", help="A sample for training shows the model's answers."),
    ] = "estimate",
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Draw from each of its groups. Repeatable."),
    ] = None,
    task: TaskName = None,
    without: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Leave out an earlier sample's posts. Repeatable."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Another gives another draw.")] = 0,
    columns: Columns = None,
    where: Where = None,
    overwrite: OverwriteOut = False,
) -> None:
    """Draw posts at random from a table of answers, for a person to label."""
    from exist_ensemble.shares.sampling import Request, draw_sample

    request = Request(size, purpose == "training", by or (), task, without or (), seed)
    draw_sample(answers, request, read_options(columns, where), out, overwrite)
    print(out)


def estimate(
    answers: Answers,
    gold: Annotated[list[Path] | None, _GOLD] = None,
    task: TaskName = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Add each group's share. Repeat it to cross columns."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Add a share for each period.")
    ] = None,
    every: Annotated[
        Literal["day", "week", "month", "quarter", "year"] | None,
        typer.Option(help="The period; by default a month."),
    ] = None,
    compare: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="GROUP GROUP", help="Add the first's share less the second's."),
    ] = None,
    trend: Annotated[bool, typer.Option("--trend", help="Add the change in a period.")] = False,
    width: Annotated[
        float, typer.Option(metavar="W", help="Count the labels needed for intervals this wide.")
    ] = 0.05,
    as_json: Json = False,
    out: Annotated[
        str | None, typer.Option(metavar="PAGE.html", help="Write a page, its tables and charts.")
    ] = None,
    columns: Columns = None,
    labels: Labels = None,
    where: Where = None,
    overwrite: OverwriteOut = False,
) -> None:
    """Estimate each label's share, with intervals. --column and --label are for the gold."""
    from exist_ensemble.shares.collection import files_read
    from exist_ensemble.shares.findings import Question, find_shares
    from exist_ensemble.shares.wording import log_notes

    question, page = Question(task, by or (), time, every, compare or (), trend, width), None
    if out:
        from exist_ensemble.shares.page import page_at, write_page

        page = page_at(out, overwrite, files_read(answers, *gold or ()))
    findings = find_shares(
        answers, gold or (), question, read_options(columns, where, labels=labels)
    )
    if page:
        write_page(findings, page)
    if as_json:
        print(json.dumps(findings.items(), indent=2))
    else:
        _print(findings)
        if page:
            print(page.file.path, page.folder.path, sep="\n")
    log_notes(findings)


def agreement(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE FILE...", help="Each coder's copy of a sample.")
    ],
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column of labels; by default all. Repeatable."),
    ] = None,
    as_json: Json = False,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write the disagreements, to be settled.")
    ] = None,
    columns: Columns = None,
    labels: Labels = None,
    overwrite: OverwriteOut = False,
) -> None:
    """Measure how far coders agree: Cohen's kappa and Krippendorff's alpha."""
    from exist_ensemble.shares.agreement import measure_agreement

    reading = read_options(columns, labels=labels)
    found = measure_agreement(files, task or (), reading, out, overwrite)
    tasks = {name: asdict(each) for name, each in found.tasks.items()}
    if as_json:
        print(json.dumps(tasks, indent=2))
        return
    known = {name: {k: v for k, v in own.items() if v is not None} for name, own in tasks.items()}
    print_table("", {_printable(name): own for name, own in known.items()})
    print("low and high are the ends of alpha's 95% interval.")
    print(f"Posts to settle: {found.disputed:,}{f', in {out}' * bool(out)}.")


def threshold(
    answers: Answers,
    gold: Annotated[list[Path], _GOLD],
    precision: Annotated[
        float | None, typer.Option(metavar="P", help="The share of flagged posts that is right.")
    ] = None,
    recall: Annotated[
        float | None, typer.Option(metavar="R", help="The share of sexist posts that is flagged.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The most of all posts to flag.")
    ] = None,
    as_json: Json = False,
    columns: Columns = None,
    labels: Labels = None,
    where: Where = None,
) -> None:
    """Find the value of predict --threshold for a precision, a recall or a review budget."""
    from exist_ensemble.shares.threshold import Goal, find_threshold
    from exist_ensemble.shares.wording import percent

    goals: dict[Goal, float | None] = {"precision": precision, "recall": recall, "budget": budget}
    if len(given := [(goal, value) for goal, value in goals.items() if value is not None]) != 1:
        raise ExistError("Give exactly one of --precision, --recall and --budget.")
    found = find_threshold(answers, gold, *given[0], read_options(columns, where, labels=labels))
    if as_json:
        print(json.dumps(asdict(found), indent=2))
        return
    print(f"--threshold {found.threshold:g} flags {percent(found.flagged)} of the posts.")
    for name, value, low in (
        ("Precision", found.precision, found.precision_low),
        ("Recall", found.recall, found.recall_low),
    ):
        print(f"{name} is {percent(value) or 'unknown'}, and may be as low as {percent(low)}.")


def _print(findings: "Findings") -> None:
    from exist_ensemble.shares import wording

    for label in dict.fromkeys(share.label for share in findings.shares):
        whole, *parts = (share for share in findings.shares if share.label == label)
        groups, _ = wording.ranked([s for s in parts if s.period is None], findings.has_gold)
        shown = [*groups, *[s for s in parts if s.group is None][-_MOST_PERIODS:]]
        rows: dict[str, dict[str, str]] = {}
        for share in (whole, *shown):
            row = {"posts": f"{share.posts:,}", "flagged": wording.percent(share.flagged)}
            if findings.has_gold:
                row |= {"labelled": f"{share.labelled:,}", "estimate": wording.estimated(share)}
                row["95% interval"] = wording.interval(share) * bool(share.labelled)
            name = _printable(wording.part_name(share))
            rows[f"'{name}'" if name in rows else name] = row
        print_table(wording.subject(whole), rows)
        if more := len(parts) - len(shown):
            print(f"--json and --out have {more:,} more rows.")
    for found in findings.contrasts:
        print(_printable(wording.contrast(found, findings)))
    if findings.has_gold:
        print(wording.more_labels(findings))


def _printable(text: str) -> str:
    """A group's control characters must not reach the terminal."""
    return text if text.isprintable() else ascii(text)
