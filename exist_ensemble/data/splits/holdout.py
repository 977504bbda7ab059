"""Which rows are trained on, and which are held out."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

MIN_CLASS_ROWS = 2  # one for each side


def stratified_split(
    targets: Mapping[int, int], validation_share: float, seed: int
) -> tuple[dict[int, int], dict[int, int]]:
    """Split rows (row number to class) into training and validation, keeping class shares."""
    from sklearn.model_selection import train_test_split

    classes = len(set(targets.values()))
    held_out = min(max(math.ceil(validation_share * len(targets)), classes), len(targets) - classes)
    training, validation = train_test_split(
        list(targets), test_size=held_out, stratify=list(targets.values()), random_state=seed
    )
    return {row: targets[row] for row in training}, {row: targets[row] for row in validation}


def held_out_rows(texts: Sequence[str], validation_share: float, seed: int) -> set[int]:
    """A random share of the distinct texts, with every row that repeats one of them."""
    distinct = list(dict.fromkeys(text.casefold() for text in texts))
    chosen = set(random.Random(seed).sample(distinct, math.ceil(validation_share * len(distinct))))
    return {row for row, text in enumerate(texts) if text.casefold() in chosen}


def common_holdout(texts: Sequence[str], strata: Sequence[str], share: float) -> set[int]:
    """A `share` of each stratum's distinct texts, with every row that repeats one of them."""
    return {row for n, row in _dealt(texts, strata) if int((n + 1) * share) > int(n * share)}


def folds(texts: Sequence[str], strata: Sequence[str], count: int) -> list[set[int]]:
    """Each row in one fold, which has all of its repeats and an even share of its stratum."""
    dealt = list(_dealt(texts, strata))
    return [{row for n, row in dealt if n % count == fold} for fold in range(count)]


def _dealt(texts: Sequence[str], strata: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Each row after its text's place in a deck that is shuffled within each stratum."""
    repeats = defaultdict(list)
    for row, text in enumerate(texts):
        repeats[text].append(row)
    draw = random.Random(0).random  # the one method whose values Python promises not to change
    deck = sorted(repeats.values(), key=lambda rows: (strata[rows[0]], draw()))
    return ((place, row) for place, rows in enumerate(deck) for row in rows)
