"""Detect and categorise sexism in English and Spanish posts.

These five names are the public API. Every submodule is private.
"""

from exist_ensemble.ensemble.model import load
from exist_ensemble.ensemble.training import train
from exist_ensemble.errors import ExistError
from exist_ensemble.prediction import Prediction
from exist_ensemble.scoring.evaluation import evaluate

__all__ = ["ExistError", "Prediction", "evaluate", "load", "train"]
