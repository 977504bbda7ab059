"""`train`: check everything that can be checked at once, then load the libraries and train."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from exist_ensemble.data.files.answer_files import edition_of
from exist_ensemble.data.files.table import Source, path_of
from exist_ensemble.data.posts import SAMPLE_NOTICE, SAMPLES
from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.errors import ExistError, expected
from exist_ensemble.progress import log, showing_log
from exist_ensemble.recipe import Recipe, load_recipe
from exist_ensemble.tasks import DECLARED, ENSEMBLE
from exist_ensemble.training.pipeline import train_plans
from exist_ensemble.training.plan import Plan, continuing, plan_group


@showing_log()
def train(
    file: Source | None = None,
    *,
    run: str | Path,
    recipe: str | Path | None = None,
    tasks: Sequence[str] = (),
    overrides: Mapping[str, object] | None = None,
    overwrite: bool = False,
    unlabelled: str | Path | None = None,
    negatives: str | Path | None = None,
    validation: str | Path | None = None,
    gold: str | Path | Sequence[str | Path] = (),
) -> Path:
    """Train a recipe's members into the folder `run`, and return that folder.

    `file` may also be a list of dictionaries, a DataFrame or a Dataset. `gold` names the files or
    folder with its labels, where EXIST gives them separately.

    Without `file` it uses the bundled sample, and without `tasks` all of the recipe's. The
    recipe is a name or a YAML file: by default `finegrained` for that task alone, and otherwise
    `demo` on the sample, `gpu` on a CUDA machine and `cpu` elsewhere. `overrides` maps the
    recipe's dotted keys to new values.

    `unlabelled` holds posts for adaptation and the auxiliary tasks, and `negatives` general posts
    for S-det. `validation` holds labelled posts that every member is validated on.

    Calling it again keeps finished members and resumes the others. Tasks that the run has from
    another recipe or other data are refused. With `overwrite` they are replaced, once the new ones
    are whole. The log goes to standard error, unless the program has set logging up.
    """
    asked = [tasks] if isinstance(tasks, str) else list(tasks)
    recipe = recipe or _default_recipe(asked, on_sample=file is None)
    log.info(f"Training the recipe {recipe} into {run}")
    if file is None:
        log.warning(SAMPLE_NOTICE)
    golds = [Path(path).expanduser() for path in ([gold] if isinstance(gold, str | Path) else gold)]
    named = {"unlabelled": unlabelled, "negatives": negatives, "validation": validation}
    given = {name: Path(path).expanduser() for name, path in named.items() if path}
    folder = Path(run).expanduser()
    plans = plan_training(file, recipe, asked, overrides, given, golds, folder, overwrite)
    return train_plans(plans, folder, overwrite)


def plan_training(
    file: Source | None,
    recipe: str | Path,
    asked: Sequence[str],
    overrides: Mapping[str, object] | None,
    given: Mapping[str, Path],
    golds: Sequence[Path],
    run: Path | None = None,
    overwrite: bool = False,
) -> list[Plan]:
    """A plan for each group of the `asked` tasks, which goes on with `run` if there is one."""
    whole = recipe_for(file, golds, recipe, overrides)
    for name in asked:
        if name not in whole.tasks:
            raise ExistError(f"The recipe has no task {name!r}. {expected(name, whole.tasks)}")
    plans = []
    for group in (ENSEMBLE, *whole.apart):
        if chosen := [name for name in whole.group(group).tasks if name in (asked or whole.tasks)]:
            plan_of = partial(plan_group, _sources(file, group, given, golds), tasks=chosen)
            own = whole.group(group)
            if group == ENSEMBLE and "validation" in given:
                own = _validated_on(given["validation"], own)
            plans.append(continuing(run, group, own, overwrite, plan_of) if run else plan_of(own))
    _warn_of_unused(given, plans)
    return plans


def recipe_for(
    file: Source | None,
    golds: Sequence[Path],
    recipe: str | Path,
    overrides: Mapping[str, object] | None,
) -> Recipe:
    """With the tasks of the data's edition and medium."""
    edition, medium = (None, "") if file is None else edition_of(file)
    if golds:  # only the editions from 2023 on have them
        edition, medium = 2023, medium or edition_of(golds[0])[1]
    return load_recipe(recipe, overrides, edition, medium)


def _validated_on(file: Path, recipe: Recipe) -> Recipe:
    if isinstance(recipe.holdout, int):
        raise ExistError(
            f"The recipe holds out {recipe.holdout} folds, so it has no use for {file}. Leave that "
            "out, or set holdout to common."
        )
    extra = recipe.extra.model_copy(update={"validation": (str(file),)})
    return recipe.model_copy(update={"extra": extra, "holdout": "common"})


def _default_recipe(asked: Sequence[str], on_sample: bool) -> str:
    if len({*asked}) == 1 and asked[0] in DECLARED:  # each has a recipe of its name
        return asked[0]
    if on_sample:
        return "demo"
    import torch

    return "gpu" if torch.cuda.is_available() else "cpu"


def _sources(
    file: Source | None, group: str, given: Mapping[str, Path], golds: Sequence[Path]
) -> Sources:
    if file is not None:
        return Sources(path_of(file) or file, **given, golds=golds)
    others = (each / f"{n}.tsv" for each in SAMPLES.values() for n in ("unlabelled", "negatives"))
    bundled = {path.stem: path for path in others if path.exists()}
    labelled = SAMPLES.get(group, SAMPLES[ENSEMBLE]) / "train.tsv"
    return Sources(labelled, **{**bundled, **given}, golds=golds)


def _warn_of_unused(given: Mapping[str, Path], plans: Sequence[Plan]) -> None:
    used = {
        "unlabelled": any(plan.corpus.unlabelled for plan in plans),
        "negatives": any(plan.corpus.has_negatives for plan in plans),
    }
    for name, path in given.items():
        if not used.get(name, True):
            log.warning(f"{path} is not read, because this training uses no {name} file.")
