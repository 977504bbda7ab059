"""`sample`: draw posts from a table of answers, for a person to label."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from exist_ensemble.data.files.cells import without_guard
from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions
from exist_ensemble.data.files.records import Record
from exist_ensemble.data.files.table import Source, read_table
from exist_ensemble.data.labels.draws import COLUMN, RANDOM, TRAINING, Draw
from exist_ensemble.data.labels.typed import MODELS_ANSWER
from exist_ensemble.errors import ExistError
from exist_ensemble.progress import log
from exist_ensemble.shares.collection import KEEP_COLUMNS, Collection, files_read, open_collection
from exist_ensemble.shares.design import Checksum, turns
from exist_ensemble.shares.sheet import Sheet, sheet_output
from exist_ensemble.tasks import Task

MOST_POSTS = 20_000

_Stratum = tuple[str, ...]


@dataclass(frozen=True)
class Request:
    size: int
    for_training: bool = False
    by: Sequence[str] = ()
    task: str | None = None
    without: Sequence[Source] = ()
    """Earlier samples, whose posts are not drawn again."""
    seed: int = 0


def draw_sample(
    source: Source,
    request: Request,
    reading: ReadOptions = AS_FOUND,
    out: str | None = None,
    overwrite: bool = False,
) -> Sheet:
    if not 0 < request.size <= MOST_POSTS:
        raise ExistError(f"The size should be from 1 to {MOST_POSTS:,}, found {request.size:,}.")
    output = out and sheet_output(out, "sample", overwrite, files_read(source, *request.without))
    posts = open_collection(source, request.task, reading)
    posts.answers.table.require("text", f" {KEEP_COLUMNS}")
    drawn, draw = _at_random(posts, request, _earlier(request))
    if not drawn:
        raise ExistError(f"{posts.path} has no post left to draw.")
    for id_, _ in (pair for pair in Counter(id_ for id_, _ in drawn).most_common(1) if pair[1] > 1):
        raise ExistError(f"{posts.path} uses the id {id_!r} twice.", "Give each row its own.")
    if len(drawn) < request.size:
        log.warning(f"There are only {len(drawn):,} posts to draw, so the sample has them all.")
    record = str(draw.model_copy(update={"text": reading.columns.get("text", "")}))
    is_guarded, tasks = posts.answers.table.is_all_text, posts.tasks
    rows = [
        {"id": id_, "text": without_guard(row.cells["text"]) if is_guarded else row.cells["text"]}
        | ({MODELS_ANSWER: row.cells[posts.task.name]} if request.for_training else {})
        | {task.name: "" for task in tasks}
        | {"language": row.cells["language"], COLUMN: record}
        for id_, row in drawn
    ]
    sheet = Sheet([*rows[0]], rows, tasks, _instructions(tasks, request.for_training))
    if output:
        sheet.write(output)
    return sheet


def _earlier(request: Request) -> set[str]:
    ids: set[str] = set()
    for table in (read_table(source, ("id",)) for source in request.without):
        table.require("id")
        # Earlier releases drew those by the model's doubt, and recorded nothing more.
        if not request.for_training and any(r.cells[COLUMN] == TRAINING for r in table.records):
            raise ExistError(
                f"{table.path} was not drawn at random, so the other posts are not like the whole.",
                "Draw from all of them: `estimate` allows for posts that the run has learnt.",
            )
        ids |= {id_ for id_, _ in table.identified()}
    return ids


def _at_random(
    posts: Collection, request: Request, earlier: set[str]
) -> tuple[list[tuple[str, Record]], Draw]:
    """In an order of which any first part is such a sample too. It reads the rows twice."""
    columns = [posts.column(name, "to draw by") for name in request.by]
    answers, is_chosen = posts.answers, posts.chooser(posts.where)

    def rows() -> Iterator[tuple[str, Record, _Stratum]]:
        for id_, record in answers.table.identified():
            if is_chosen(record) and not answers.unanswered(record, posts.task):
                yield id_, record, tuple(record.cells[column].strip() for column in columns)

    sizes, done, every, learnt = Counter[_Stratum](), Counter[_Stratum](), Checksum(), Checksum()
    for id_, record, stratum in rows():
        sizes[stratum] += 1
        done[stratum] += id_ in earlier
        every.add(id_)
        if answers.learnt(record):
            learnt.add(id_)
        if len(sizes) > request.size + len(earlier):
            raise ExistError(
                f"There are more groups than the {request.size:,} posts of the sample, which needs "
                "one from each.",
                "Draw more, or without groups: `estimate` gives their shares all the same.",
            )
    if not sizes:
        raise posts.nothing_chosen()
    # A sample that a run has been taught is not drawn again, nor one for the other purpose.
    random = np.random.default_rng([request.seed, request.for_training, learnt.total])
    order = turns(np.array([*sizes.values()]), np.array([done[s] for s in sizes]), request.size)
    places: dict[tuple[_Stratum, int], int] = {}
    for number, stratum in enumerate(sizes):
        own = np.flatnonzero(order == number).tolist()
        nths = random.choice(sizes[stratum] - done[stratum], len(own), replace=False).tolist()
        places |= {(stratum, nth): place for nth, place in zip(nths, own, strict=True)}
    seen, drawn = Counter[_Stratum](), {}
    for id_, record, stratum in (row for row in rows() if row[0] not in earlier):
        if (place := places.get((stratum, seen[stratum]))) is not None:
            drawn[place] = id_, record
        seen[stratum] += 1
    draw = Draw(
        way=TRAINING if request.for_training else RANDOM,
        by=tuple(request.by),
        size=0 if earlier else len(drawn),
        where={name: tuple(values) for name, values in posts.where.items()},
        posts=every.count,
        ids=str(every),
        learnt=str(learnt),
    )
    return [drawn[place] for place in sorted(drawn)], draw


def _instructions(tasks: Sequence[Task], for_training: bool) -> list[str]:
    first, *children = tasks
    return [
        f"On the sheet Posts, read each one and choose its label in the column {first.name}.",
        *(
            f"The column {child.name} is optional. If you use it, fill it in for every post that "
            f"you label {first.labels[1]}."
            for child in children
        ),
        "Label a post even where the model's answer is right. Skip any you cannot."
        if for_training
        else "Work from the top and skip nothing: where you are unsure, give your best guess. You "
        "may stop at any row. The model's answers are hidden so that they cannot sway you.",
    ]
