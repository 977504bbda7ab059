"""Noisy copies of a plan's rows, which each member trains on beside their originals."""

from collections.abc import Mapping
from dataclasses import replace
from random import Random
from typing import Any

from exist_ensemble.data.text.noise import with_noise
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.training.plan import Plan


def augmented(plan: Plan) -> Plan:
    """A member gets the copies of its training rows alone, so none is ever scored."""
    recipe = plan.group.recipe
    if not (settings := recipe.augmentation):
        return plan
    rows, originals, random = list(plan.rows), {}, Random(settings.seed)
    for number, row in enumerate(plan.rows):
        for _ in range(int(settings.copies + random.random())):
            words = random.randint(1, settings.max_words)
            noisy = with_noise(row.written, settings.kinds, words, random)
            if noisy != row.written:
                originals[len(rows)] = number
                rows.append(
                    replace(row, written=noisy, text=normalise(noisy, recipe.normalisation))
                )

    def copies(targets: Mapping[int, Any]) -> dict[int, Any]:
        return {new: targets[old] for new, old in originals.items() if old in targets}

    splits = [
        replace(
            split,
            training={**split.training, **copies(split.training)},
            withheld={**split.withheld, **copies({**split.validation, **split.withheld})},
        )
        for split in plan.splits
    ]
    return replace(plan, rows=rows, splits=splits)
