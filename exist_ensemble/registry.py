"""The kinds of member. A new one is a module with a `Kind`, and a line here."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

# Each is imported when a recipe first names it, so its module must not import torch at the top.
KINDS = {
    "transformer": "exist_ensemble.models.transformer.kind:Transformer",
    "probe": "exist_ensemble.models.transformer.kind:Probe",
    "lora": "exist_ensemble.models.lora.kind:Lora",
    "multi-task": "exist_ensemble.models.finegrained.kind:MultiTask",
    "hierarchical": "exist_ensemble.models.finegrained.kind:MultiTask",  # in formats 2 to 6
    "tf-idf": "exist_ensemble.models.tfidf:TfIdf",
    "embeddings": "exist_ensemble.models.keyed:Embeddings",
    "probabilities": "exist_ensemble.models.keyed:Probabilities",
    "onnx": "exist_ensemble.models.onnx:Onnx",
    "corrected": "exist_ensemble.models.corrected:Corrected",
}
_OF_AN_ENCODER = ("transformer", "probe", "lora", "multi-task", "hierarchical", "onnx", "corrected")


def kind_class(name: str) -> Any:
    return resolve_name(KINDS[name])


def implied_kind(keys: Mapping[str, Any]) -> str:
    """The kind that a recipe's entry has as its `backbone`, or as one of its keys, if any."""
    if (backbone := str(keys.get("backbone"))) in KINDS and backbone not in _OF_AN_ENCODER:
        return backbone
    encoder = "probe" if keys.get("trained_layers") == 0 else "transformer"
    return next((key for key in keys if key in KINDS), encoder * ("backbone" in keys))
