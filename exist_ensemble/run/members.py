"""The members that a recipe asks for."""

from collections.abc import Iterator, Mapping, Sequence

from exist_ensemble.ensemble.head import Head
from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.models import kind_name
from exist_ensemble.recipe import Recipe
from exist_ensemble.recipe.sections import TaskRecipe
from exist_ensemble.tasks import FINEGRAINED, Task


def build_members(recipe: Recipe, tasks: Mapping[str, Task], codes: Sequence[str]) -> list[Member]:
    """Every member for the languages with these codes. Those of one spec follow each other."""
    folds = range(1, recipe.holdout + 1) if isinstance(recipe.holdout, int) else [None]
    refit, members = recipe.finegrained.retrain if FINEGRAINED in tasks else recipe.refit, []
    for spec, serves, settings in _entries(recipe, codes):
        head, report_to = Head(tuple(tasks[name] for name in serves)), settings.training.report_to
        training = settings.training.model_copy(update={"report_to": ()})
        members += [
            Member(head, spec, training, seed, fold, refit, report_to)
            for seed in settings.seeds
            for fold in folds
        ]
    return members


def _entries(
    recipe: Recipe, codes: Sequence[str]
) -> Iterator[tuple[MemberSpec, tuple[str, ...], TaskRecipe]]:
    for code in (code for code in codes if code in recipe.backbones):
        backbone, key = recipe.backbones[code], f"backbones.{code}"
        kind, rules = kind_name(backbone, recipe), recipe.normalisation
        spec = MemberSpec(code, kind, backbone, key, (code,), rules, recipe.trained_layers)
        yield from ((spec, (name,), settings) for name, settings in recipe.tasks.items())
    for name, entry in recipe.members.items():
        if covered := tuple(code for code in codes if code in entry.languages):
            kind = kind_name(entry.backbone, recipe, entry.trained_layers)
            key = f"members.{name}.backbone"
            rules = entry.normalisation or recipe.normalisation
            layers = entry.trained_layers, entry.layers
            digest = entry.files_sha256 if entry.files else None
            spec = MemberSpec(name, kind, entry.backbone, key, covered, rules, *layers, digest)
            yield spec, entry.tasks, entry
