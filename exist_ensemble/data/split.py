"""A member's own training and validation rows."""

import math
from collections.abc import Mapping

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
