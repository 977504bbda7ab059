"""The commands that go from a file of answers to shares with intervals."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from exist_ensemble.cli.options import Columns, Labels, Where, read_options
from exist_ensemble.cli.printing import print_table
from exist_ensemble.errors import ExistError
from exist_ensemble.progress import log

if TYPE_CHECKING:
    from exist_ensemble.analysis.shares import Findings

Answers = Annotated[Path, typer.Argument(metavar="ANSWERS", help="A table that predict wrote.")]
TaskName = Annotated[str | None, typer.Option(metavar="NAME", help="By default the table's first.")]

_MOST_ROWS = 24  # the largest groups, and the latest periods, that a terminal shows


def sample(
    answers: Answers,
    size: Annotated[int, typer.Option(metavar="N", help="How many posts to draw.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="An .xlsx workbook, or .csv, .tsv or .jsonl.")
    ],
    purpose: Annotated[
        Literal["estimate", "training"],
        typer.Option("--for", help="At random, or the posts that would teach a model most."),
    ] = "estimate",
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Draw from each of its groups.")
    ] = None,
    task: TaskName = None,
    without: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Leave out an earlier sample's posts. Repeatable."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Another gives another draw.")] = 0,
    columns: Columns = None,
    where: Where = None,
) -> None:
    """Draw posts from a table of answers, for a person to label."""
    from exist_ensemble.analysis import sampling
    from exist_ensemble.analysis.answers import open_answers
    from exist_ensemble.analysis.design import Design

    table = open_answers(answers.expanduser(), task, read_options(columns, where))
    design = Design(purpose == "training", by or "")
    sampling.sample(table, size, out.expanduser(), design, without or (), seed)
    print(out)


def estimate(
    answers: Answers,
    gold: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A random sample with a person's labels. Repeatable."),
    ] = None,
    task: TaskName = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Add a share for each of its groups.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Add a share for each period.")
    ] = None,
    every: Annotated[
        Literal["day", "week", "month"] | None, typer.Option(help="The period; by default a month.")
    ] = None,
    width: Annotated[
        float, typer.Option(metavar="W", help="Count the labels needed for intervals this wide.")
    ] = 0.05,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of shares.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="PAGE.html", help="Write a page, and its tables.")
    ] = None,
    columns: Columns = None,
    labels: Labels = None,
    where: Where = None,
) -> None:
    """Estimate each label's share, with intervals. --column and --label are for the gold."""
    from exist_ensemble.analysis import page, shares, wording
    from exist_ensemble.analysis.answers import open_answers

    if every and not time:
        raise ExistError("--every needs --time COLUMN, which says when each post was made.")
    if out:
        page.check_page_path(out := out.expanduser())
    findings = shares.estimate(
        open_answers(answers.expanduser(), task, read_options(None, where)),
        [path.expanduser() for path in gold or ()],
        shares.Question(by, time, every or "month", width),
        read_options(columns, None, labels=labels),
    )
    written = page.write_page(findings, out) if out else []
    for note in findings.notes:
        log.warning(note)
    if as_json:
        print(json.dumps([*map(asdict, findings.shares)], indent=2))
        if not findings.design:
            log.warning(wording.not_a_share(findings))
    else:
        _print(findings)
        print(*written, sep="\n", end="\n" * bool(written))


def _print(findings: "Findings") -> None:
    from exist_ensemble.analysis import wording

    for label in dict.fromkeys(share.label for share in findings.shares):
        whole, *parts = (share for share in findings.shares if share.label == label)
        groups = sorted((s for s in parts if s.period is None), key=lambda s: -s.posts)
        shown = [*groups[:_MOST_ROWS], *[s for s in parts if s.group is None][-_MOST_ROWS:]]
        rows: dict[str, dict[str, str]] = {}
        for share in (whole, *shown):
            # A group's control characters must not reach the terminal.
            name = name if (name := wording.part_name(share)).isprintable() else ascii(name)
            row = {"posts": f"{share.posts:,}", "flagged": wording.percent(share.flagged)}
            if findings.design:
                row |= {"labelled": f"{share.labelled:,}", "estimate": wording.estimated(share)}
                row["95% interval"] = wording.interval(share)
            rows[f"'{name}'" if name in rows else name] = row
        print_table(wording.subject(whole), rows)
        if more := len(parts) - len(shown):
            print(f"--json and --out have {more:,} more rows.")
    print((wording.more_labels if findings.design else wording.not_a_share)(findings))
