"""The kinds of member, which `registry.py` lists."""

from exist_ensemble.ensemble.member import MemberSpec
from exist_ensemble.models.kind import Kind
from exist_ensemble.recipe import Recipe
from exist_ensemble.registry import kind_class


def kind_of(spec: MemberSpec, recipe: Recipe, revision: str | None = None) -> Kind:
    kind: Kind = kind_class(spec.kind)(spec, recipe, revision)
    return kind
