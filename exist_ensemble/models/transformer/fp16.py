"""Training in fp16, whose narrow range some encoders overflow however the loss is scaled."""

import gc
from dataclasses import replace
from pathlib import Path

from exist_ensemble.models.fitted import Fit, Fitted, MemberSplit
from exist_ensemble.models.transformer.devices import device_for, trains_in_fp16
from exist_ensemble.models.transformer.monitor import Diverged
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe


def with_fp32_fallback(fit: Fit, recipe: Recipe) -> Fit:
    """A member whose loss is not finite in fp16, or that learns nothing, is trained again."""

    def guarded(split: MemberSplit, checkpoints: Path) -> Fitted:
        member, in_fp32 = split.member, checkpoints / "fp32"
        if not trains_in_fp16(member.training, device_for(recipe)):
            return fit(split, checkpoints)
        if not in_fp32.exists():  # as it does where an earlier command got this far
            if fitted := _unless_diverged(fit, split, checkpoints):
                return fitted
            log.warning(f"{member.path} diverged in fp16, so it is trained again in fp32.")
            in_fp32.mkdir(parents=True, exist_ok=True)
            gc.collect()  # the Trainer's cycles hold the first network, on the device
        training = member.training.model_copy(update={"bf16": False})
        return fit(replace(split, member=replace(member, training=training)), in_fp32)

    return guarded


def _unless_diverged(fit: Fit, split: MemberSplit, checkpoints: Path) -> Fitted | None:
    try:
        fitted = fit(split, checkpoints)
    except Diverged:
        return None
    return None if fitted.validation.is_constant else fitted
