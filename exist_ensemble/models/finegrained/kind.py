"""The two kinds of member for the multi-label task. Both learn the auxiliary tasks too."""

from collections.abc import Sequence

from exist_ensemble.ensemble.member import Member
from exist_ensemble.models.finegrained.runtime import HierarchicalRuntime
from exist_ensemble.models.fitted import Fit, TrainingData
from exist_ensemble.models.kind import Runtime
from exist_ensemble.models.transformer.kind import Transformer


class MultiTask(Transformer):
    """A fine-tuned encoder, which is saved without its auxiliary heads as a plain classifier."""

    def _fitting(self, data: TrainingData) -> Fit:
        from exist_ensemble.models.finegrained.multi_task import MultiTaskTrainer

        return MultiTaskTrainer(self.spec, self.recipe, self.backbone, data).fit


class Hierarchical(MultiTask):
    """biLSTMs over a frozen encoder."""

    unexportable = (
        "the hierarchical finegrained model, whose LSTMs cannot be exported. Export a run without "
        "it, or train with --set tasks.finegrained.hierarchy=null"
    )

    def runtime(self, members: Sequence[Member]) -> Runtime:
        return HierarchicalRuntime(self.recipe)
