"""The files in `format-2` are as a release wrote them. Never edit them."""

import json
import shutil
from pathlib import Path

from safetensors.numpy import load_file

from exist_ensemble import load
from exist_ensemble.ensemble.manifest import read_manifest
from exist_ensemble.recipe import load_recipe

FORMAT_2 = Path(__file__).with_name("format-2")


def test_a_format_2_run_and_recipe_still_open(fine_run, tmp_path):
    copy = shutil.copytree(fine_run, tmp_path / "copy")
    shutil.copy(FORMAT_2 / "run.json", copy)
    assert load(copy).predict(["alpha nice"]) == load(fine_run).predict(["alpha nice"])
    saved, fresh = (read_manifest(run).parts["finegrained"] for run in (copy, fine_run))
    assert saved.recipe.model_dump() == load_recipe(FORMAT_2 / "recipe.yaml").model_dump()
    assert saved.data_sha256 == fresh.data_sha256


def test_a_format_2_members_weights_still_fit(fine_run):
    weights = load_file(fine_run / "finegrained/en/seed-1/hierarchy.safetensors")
    shapes = {name: list(weight.shape) for name, weight in weights.items()}
    assert shapes == json.loads((FORMAT_2 / "shapes.json").read_text())
