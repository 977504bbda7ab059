"""The kinds of member. A new one is a module with a `Kind`, and a line in `KINDS`."""

from pkgutil import resolve_name

from exist_ensemble.ensemble.member import MemberSpec
from exist_ensemble.models.kind import Kind
from exist_ensemble.recipe import Recipe
from exist_ensemble.tasks import FINEGRAINED

# Each is imported when a run first needs it, so an exported run never imports torch.
KINDS = {
    "transformer": "exist_ensemble.models.transformer.kind:Transformer",
    "multi-task": "exist_ensemble.models.finegrained.kind:MultiTask",
    "hierarchical": "exist_ensemble.models.finegrained.kind:Hierarchical",
    "probe": "exist_ensemble.models.probe:Probe",
    "onnx": "exist_ensemble.models.onnx:Onnx",
    "tf-idf": "exist_ensemble.models.tfidf:TfIdf",
    "embeddings": "exist_ensemble.models.keyed:Embeddings",
    "probabilities": "exist_ensemble.models.keyed:Probabilities",
    "corrected": "exist_ensemble.models.corrected:Corrected",
}
_OF_AN_ENCODER = ("transformer", "probe", "multi-task", "hierarchical", "onnx", "corrected")


def kind_name(backbone: str, recipe: Recipe, trained_layers: int | None = None) -> str:
    """A recipe gives an encoder as a member's `backbone`, or else the name of its kind."""
    if FINEGRAINED in recipe.tasks:
        return "hierarchical" if recipe.finegrained.hierarchy else "multi-task"
    if backbone in KINDS and backbone not in _OF_AN_ENCODER:
        return backbone
    return "probe" if trained_layers == 0 else "transformer"


def kind_of(spec: MemberSpec, recipe: Recipe, revision: str | None = None) -> Kind:
    kind: type[Kind] = resolve_name(KINDS[spec.kind])
    return kind(spec, recipe, revision)
