"""Detect and categorise sexism in English and Spanish posts.

These eight names are the public API. Every submodule is private.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from exist_ensemble.errors import ExistError
from exist_ensemble.prediction import Prediction

if TYPE_CHECKING:
    from exist_ensemble.inference.model import load
    from exist_ensemble.scoring.evaluation import evaluate
    from exist_ensemble.shares.dataframes import adapt, estimate, sample
    from exist_ensemble.training.train import train

# onnxruntime's official builds report to Microsoft, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["ExistError", "Prediction", "adapt", "estimate", "evaluate", "load", "sample", "train"]
# Imported on first use, so that prediction never pays for training's imports.
_HOMES = {"evaluate": "scoring.evaluation", "load": "inference.model", "train": "training.train"}
_HOMES |= dict.fromkeys(("adapt", "estimate", "sample"), "shares.dataframes")


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
