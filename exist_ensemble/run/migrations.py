"""The `run.json` of an older format, as the newest would have it. A run on disk is not changed."""

from typing import Any

from exist_ensemble.ensemble.member import Member
from exist_ensemble.recipe import Recipe
from exist_ensemble.run.task_group import TaskGroup

_TOKENISER = ["tokenizer.json", "tokenizer_config.json"]
_MODEL = ["config.json", "model.safetensors", *_TOKENISER]


def migrated(values: dict[str, Any]) -> dict[str, Any]:
    """Beyond these steps, formats add only keys whose defaults keep the old meaning."""
    if (version := values.pop("format_version")) == 1:  # the ensemble, with its keys at the top
        values = {**values, "parts": {"ensemble": values}}
    for name, group in values["parts"].items():
        if version < 5:
            rules = {**group["recipe"].get("normalisation", {}), "plain_forms": False}
            group["recipe"] |= {"normalisation": rules, "language_detector": "langdetect"}
        # A task that was trained apart had no holdout or vote in its recipe, and no rule.
        group["recipe"] = Recipe.model_validate(group["recipe"]).group(name)
        if thresholds := group.get("thresholds"):
            ordered = [thresholds.get(label, 0.5) for label in group["labels"][name]]
            group["rules"] = {name: {"majority": False, "thresholds": ordered}}
    if version >= 5:
        return values
    described: dict[str, Any] = {}
    for group in map(TaskGroup.model_validate, values["parts"].values()):
        members = group.members_of(group.recipe.tasks)
        first = {member.spec: member for member in reversed(members)}
        described |= {m.path: _described(group, m, m == first[m.spec]) for m in members}
    entries = [entry | described[entry["path"]] for entry in values["members"]]
    return {"parts": values["parts"], "tasks": values["tasks"], "members": entries}


def _described(group: TaskGroup, member: Member, is_first: bool) -> dict[str, Any]:
    """The kind and files that these formats leave to be inferred from the recipe."""
    kind, files, options = member.spec.kind, _MODEL, member.spec.options
    if kind == "tf-idf":
        files = ["ngrams.json", "ngrams.safetensors"]
    elif hierarchy := getattr(options, "hierarchy", None):
        files = [*(f"encoder/{name}" for name in _MODEL), "hierarchy.safetensors"]
        files += ["glove.json", "glove.safetensors"] * bool(hierarchy.glove_file)
    elif group.exported:
        shared = _TOKENISER + ["frozen.onnx"] * bool(options.trained_layers)
        kind, files = "onnx", ["model.onnx", *shared * is_first]
    is_fitted = group.recipe.vote.is_fitted if options.is_apart else group.recipe.holdout != "own"
    scores = ["validation.json", *["validation.safetensors"] * is_fitted]
    return {"kind": kind, "files": dict.fromkeys(files + scores)}
