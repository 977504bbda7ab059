"""The members that a recipe asks for."""

from collections.abc import Iterator, Mapping, Sequence

from exist_ensemble.ensemble.head import Head
from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.recipe import Recipe
from exist_ensemble.recipe.entry import Entry
from exist_ensemble.registry import implied_kind, kind_class
from exist_ensemble.tasks import ENSEMBLE, Task


def build_members(recipe: Recipe, tasks: Mapping[str, Task], codes: Sequence[str]) -> list[Member]:
    """Every member for the languages with these codes. Those of one spec follow each other."""
    folds = range(1, recipe.holdout + 1) if isinstance(recipe.holdout, int) else [None]
    members = []
    for spec, serves, settings in _entries(recipe, codes):
        head, report_to = Head(tuple(tasks[name] for name in serves)), settings.training.report_to
        training = settings.training.model_copy(update={"report_to": ()})
        members += [
            Member(head, spec, training, seed, fold, recipe.refit, report_to)
            for seed in settings.seeds
            for fold in folds
        ]
    return members


def _entries(
    recipe: Recipe, codes: Sequence[str]
) -> Iterator[tuple[MemberSpec, tuple[str, ...], Entry]]:
    # A task that is trained apart has its first language's backbone for all of them.
    group, rules = next(iter(recipe.apart), ENSEMBLE), recipe.normalisation
    for own in [tuple(codes)] if recipe.apart else [(c,) for c in codes if c in recipe.backbones]:
        backbone, key = recipe.backbones[own[0]], f"backbones.{own[0]}"
        for name, task in recipe.tasks.items():
            kind = task.kind or implied_kind({"backbone": backbone})
            options = task.options if task.kind else kind_class(kind).Options()
            options = options.under(recipe.trained_layers)
            yield MemberSpec(own[0], kind, backbone, key, own, rules, options, group), (name,), task
    for name, entry in recipe.members.items():
        if own := tuple(code for code in codes if code in entry.languages):
            key, rules = f"members.{name}.backbone", entry.normalisation or recipe.normalisation
            spec = MemberSpec(name, entry.kind, entry.backbone, key, own, rules, entry.options)
            yield spec, entry.tasks, entry
