"""`train`: check everything that can be checked at once, then load the libraries and train."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from exist_ensemble.data.posts import SAMPLE_NOTICE, SAMPLE_TRAIN
from exist_ensemble.ensemble.folder import RunFolder
from exist_ensemble.ensemble.plan import plan_training
from exist_ensemble.progress import log
from exist_ensemble.recipe import load_recipe


def train(
    file: str | Path | None = None,
    *,
    run: str | Path,
    recipe: str | Path | None = None,
    tasks: Sequence[str] = (),
    overrides: Mapping[str, object] | None = None,
    overwrite: bool = False,
) -> Path:
    """Train a recipe's members into the folder `run`, and return that folder.

    Without `file` it uses the bundled sample, and without `tasks` all of the recipe's. The
    recipe is a name or a YAML file: by default `demo` on the sample, `paper` on a CUDA machine
    and `cpu` elsewhere. `overrides` maps the recipe's dotted keys to new values.

    Calling it again keeps finished members and resumes the unfinished one. A run with another
    recipe or other data is refused, or replaced if `overwrite` is true.
    """
    recipe = recipe or _default_recipe(on_sample=file is None)
    log.info(f"Training the recipe {recipe} into {run}")
    if file is None:
        log.warning(SAMPLE_NOTICE)
    path = SAMPLE_TRAIN if file is None else Path(file).expanduser()
    asked = [tasks] if isinstance(tasks, str) else tasks
    plan = plan_training(path, load_recipe(recipe, overrides), asked)
    folder = RunFolder(Path(run).expanduser())
    resuming = folder.resumable(plan.manifest, overwrite) is not None

    from exist_ensemble.ensemble.schedule import carry_out

    carry_out(plan, folder, resuming, overwrite)
    return folder.path


def _default_recipe(on_sample: bool) -> str:
    if on_sample:
        return "demo"
    import torch

    return "paper" if torch.cuda.is_available() else "cpu"
