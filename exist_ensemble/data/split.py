"""A member's own training and validation rows."""

import math
import random
from collections.abc import Mapping, Sequence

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
