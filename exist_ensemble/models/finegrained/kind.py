"""The kind `multi-task`: a multi-label classifier that learns the auxiliary tasks too."""

from collections.abc import Sequence

from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.ensemble.member import Member
from exist_ensemble.models.finegrained.options import MultiTaskOptions
from exist_ensemble.models.fitted import Corpus, Fit, TrainingData
from exist_ensemble.models.kind import Runtime
from exist_ensemble.models.transformer.kind import Transformer
from exist_ensemble.recipe import Recipe


class MultiTask(Transformer):
    """biLSTMs over a frozen encoder, or else a fine-tuned one, saved as a plain classifier."""

    Options = MultiTaskOptions
    options: MultiTaskOptions

    @classmethod
    def read(cls, sources: Sources, recipe: Recipe) -> Corpus:
        from exist_ensemble.models.finegrained.corpus import read_accounts

        return read_accounts(sources, recipe)

    @property
    def unexportable(self) -> str:  # type: ignore[override]
        return bool(self.options.hierarchy) * (
            "the hierarchical model, whose LSTMs cannot be exported. Export a run without it, or "
            f"train with --set tasks.{self.spec.group}.hierarchy=null"
        )

    def _fitting(self, data: TrainingData) -> Fit:
        from exist_ensemble.models.finegrained.multi_task import MultiTaskTrainer

        return MultiTaskTrainer(self.spec, self.recipe, self.backbone, data).fit

    def runtime(self, members: Sequence[Member]) -> Runtime:
        from exist_ensemble.models.finegrained.runtime import HierarchicalRuntime

        hierarchy = self.options.hierarchy
        return (
            HierarchicalRuntime(hierarchy, self.recipe) if hierarchy else super().runtime(members)
        )
