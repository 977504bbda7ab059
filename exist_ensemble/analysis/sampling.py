"""`sample`: draw posts from a file of answers, for a person to label."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from exist_ensemble.analysis.answers import KEEP_COLUMNS, AnswerFile
from exist_ensemble.analysis.design import Design, turns
from exist_ensemble.analysis.sheet import SheetRow, check_sheet_path, write_sheet
from exist_ensemble.data.files.table import open_table
from exist_ensemble.errors import ExistError
from exist_ensemble.progress import log

MOST_POSTS, MOST_FOR_TRAINING = 20_000, 5_000


def sample(
    answers: AnswerFile, size: int, out: Path, design: Design, without: Sequence[Path], seed: int
) -> None:
    """`without` names earlier samples, whose posts are not drawn again."""
    most = MOST_FOR_TRAINING if design.for_training else MOST_POSTS
    if not 0 < size <= most:
        raise ExistError(f"--size should be from 1 to {most:,}, found {size:,}.")
    answers.table.require("text", f" {KEEP_COLUMNS}")
    column = design.by and answers.column(design.by, "--by")
    check_sheet_path(out)
    earlier = {id_ for path in without for id_, _ in open_table(path, ("id",)).identified()}
    random = np.random.default_rng(seed)
    if design.for_training:
        from exist_ensemble.analysis.selection import instructive

        rows = instructive(answers, size, column, earlier, random)
    else:
        rows = _at_random(answers, size, column, earlier, random)
    if not rows:
        raise ExistError(f"{answers.table.path} has no post left to draw.")
    for id_, _ in (pair for pair in Counter(r.id for r in rows).most_common(1) if pair[1] > 1):
        raise ExistError(f"{answers.table.path} uses the id {id_!r} twice. Give each row its own.")
    if len(rows) < size:
        log.warning(f"There are only {len(rows):,} posts to draw, so the sample has them all.")
    write_sheet(out, rows, answers, design)


def _at_random(
    answers: AnswerFile,
    size: int,
    column: str,
    earlier: Collection[str],
    random: np.random.Generator,
) -> list[SheetRow]:
    """In an order of which any first part is such a sample too. It reads the file twice."""
    posts: Counter[str] = Counter()
    done: Counter[str] = Counter()
    for id_, record in answers.answered():
        posts[stratum := column and record.cells[column].strip()] += 1
        done[stratum] += id_ in earlier
        if len(posts) > size + len(earlier):
            raise ExistError(
                f"--by gives more groups than the {size:,} posts of the sample, which needs one "
                "from each. Raise --size, or leave out --by: `estimate --by` works without it."
            )
    names = [*posts]
    order = turns(np.array([*posts.values()]), np.array([done[name] for name in names]), size)
    places: dict[tuple[str, int], int] = {}
    for number, name in enumerate(names):
        own = np.flatnonzero(order == number).tolist()
        drawn = random.choice(posts[name] - done[name], len(own), replace=False).tolist()
        places |= {(name, nth): place for nth, place in zip(drawn, own, strict=True)}
    seen: Counter[str] = Counter()
    rows = {}
    for id_, record in answers.answered():
        if id_ not in earlier:
            stratum = column and record.cells[column].strip()
            if (place := places.get((stratum, seen[stratum]))) is not None:
                rows[place] = SheetRow(id_, record.cells["text"], record.cells["language"])
            seen[stratum] += 1
    return [rows[place] for place in sorted(rows)]
