"""A recipe of the paper's shape beside the two scripts. Each time is one whole process.

Both sides get the same normalised posts, backbones, batch size, epochs and precision, and both
predict with the members that this package trained.
"""

import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.hardware import half_precision, hardware
from benchmarks.processes import measure
from exist_ensemble.cli.options import overrides_of
from exist_ensemble.data.posts import read_input
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.models.transformer import hub
from exist_ensemble.recipe import Recipe, load_recipe

_SHARED = {
    "num_train_epochs",
    "learning_rate",
    "per_device_train_batch_size",
    "per_device_eval_batch_size",
    "warmup_steps",
    "weight_decay",
    "optim",
}


def main(
    train: Path,
    test: Path,
    recipe: str = "cpu",
    rows: Annotated[int, typer.Option(help="Of each file, drawn at random.")] = 700,
    settings: Annotated[list[str] | None, typer.Option("--set")] = None,
) -> None:
    """`train` and `test` are EXIST 2021's files."""
    chosen = load_recipe(recipe, overrides_of(settings))
    for backbone in chosen.backbones.values():
        hub.resolve(backbone, None)  # so that neither side is timed downloading
    with TemporaryDirectory() as name:
        work = Path(name)
        files = [_sample(file, rows, chosen, work / f"{file.stem}.jsonl") for file in (train, test)]
        result = compare(*files, recipe, settings or [], work)
    print(json.dumps(hardware() | {"recipe": recipe, "rows": rows, **result}, indent=2))


def compare(train: Path, test: Path, recipe: str, settings: list[str], work: Path) -> dict:
    """The files are JSON Lines. The run is left in `work / "run"`."""
    run, members = work / "run", work / "members.json"
    members.write_text(json.dumps(_members(load_recipe(recipe, overrides_of(settings)))))
    options = ["--run", run, "--recipe", recipe, *(f"--set={each}" for each in settings)]
    submission = ["--team", "team", "--edition", "2021", "--out", work / "submission"]
    commands = {
        "training": (
            ["exist_ensemble", "train", train, *options],
            ["benchmarks.speed.trainer_script", members, train, work / "script"],
        ),
        "prediction": (
            ["exist_ensemble", "predict", test, "--run", run, *submission],
            ["benchmarks.speed.pipeline_script", run, test, half_precision()],
        ),
    }
    result = {}
    for job, sides in commands.items():
        ours, theirs = (measure(*command).seconds for command in sides)
        figures = {"seconds": ours, "script_seconds": theirs, "times_as_fast": theirs / ours}
        result[job] = {name: round(value, 2) for name, value in figures.items()}
    return result


def _members(recipe: Recipe) -> list[dict]:
    precision = {
        "use_cpu": hardware()["device_type"] == "cpu",
        "bf16": half_precision() == "bfloat16",
        "fp16": half_precision() == "float16",
    }
    return [
        {
            "path": f"{task}/{language}/seed-{seed}",
            "task": task,
            "language": language,
            "seed": seed,
            "backbone": backbone,
            "trained_layers": recipe.trained_layers,
            "validation_share": recipe.validation_share,
            "arguments": section.training.model_dump(include=_SHARED) | precision,
        }
        for task, section in recipe.tasks.items()
        for language, backbone in recipe.backbones.items()
        for seed in section.seeds
    ]


def _sample(file: Path, count: int, recipe: Recipe, out: Path) -> Path:
    posts = random.Random(0).sample([record.cells for record in read_input(file).records], count)
    plain = ({**post, "text": normalise(post["text"], recipe.normalisation)} for post in posts)
    out.write_text("".join(json.dumps(post) + "\n" for post in plain))
    return out


if __name__ == "__main__":
    typer.run(main)
