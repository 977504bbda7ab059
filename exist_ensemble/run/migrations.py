"""The `run.json` of an older format, as the newest would have it. A run on disk is not changed."""

from typing import Any

from exist_ensemble.ensemble.member import Member
from exist_ensemble.run.task_group import TaskGroup

_TOKENISER = ["tokenizer.json", "tokenizer_config.json"]
_MODEL = ["config.json", "model.safetensors", *_TOKENISER]


def migrated(values: dict[str, Any]) -> dict[str, Any]:
    """From 2 to 4, and from 5 on, formats add only keys whose defaults keep the old meaning."""
    if values["format_version"] >= 5:
        return {key: value for key, value in values.items() if key != "format_version"}
    if values["format_version"] == 1:  # the ensemble alone, with its keys at the top
        values = {**values, "parts": {"ensemble": values}}
    for recipe in (group["recipe"] for group in values["parts"].values()):
        recipe["normalisation"] = {**recipe.get("normalisation", {}), "plain_forms": False}
        recipe["language_detector"] = "langdetect"
    described: dict[str, Any] = {}
    for group in map(TaskGroup.model_validate, values["parts"].values()):
        members = group.members_of(group.recipe.tasks)
        first = {member.spec: member for member in reversed(members)}
        described |= {m.path: _described(group, m, m == first[m.spec]) for m in members}
    entries = [entry | described[entry["path"]] for entry in values["members"]]
    return {"parts": values["parts"], "tasks": values["tasks"], "members": entries}


def _described(group: TaskGroup, member: Member, is_first: bool) -> dict[str, Any]:
    """The kind and files that these formats leave to be inferred from the recipe."""
    kind, files, own = member.spec.kind, _MODEL, group.recipe.tasks.get("finegrained")
    if kind == "tf-idf":
        files = ["ngrams.json", "ngrams.safetensors"]
    elif hierarchy := getattr(own, "hierarchy", None):
        files = [*(f"encoder/{name}" for name in _MODEL), "hierarchy.safetensors"]
        files += ["glove.json", "glove.safetensors"] * bool(hierarchy.glove_file)
    elif group.exported:
        shared = _TOKENISER + ["frozen.onnx"] * bool(member.spec.trained_layers)
        kind, files = "onnx", ["model.onnx", *shared * is_first]
    is_fitted = group.recipe.holdout != "own" or getattr(own, "tune_thresholds", False)
    scores = ["validation.json", *["validation.safetensors"] * is_fitted]
    return {"kind": kind, "files": dict.fromkeys(files + scores)}
