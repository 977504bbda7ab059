"""The kind `lora` (Hu et al., 2021), for encoders and decoders."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError
from exist_ensemble.models.fitted import Fit, TrainingData
from exist_ensemble.models.kind import Runtime
from exist_ensemble.models.transformer.kind import EncoderOptions, Transformer
from exist_ensemble.models.windows import windowed
from exist_ensemble.recipe.sections import SWITCH, Count, Positive, Section, Share


class Adapters(Section):
    rank: Count = 16
    alpha: Positive | None = None
    """An adapter's output is scaled by alpha / rank. By default it is twice the rank."""
    dropout: Share = 0.05


class LoraOptions(EncoderOptions):
    lora: Annotated[Adapters, SWITCH] = Adapters()

    @property
    def cut(self) -> None:
        """`trained_layers` says which get adapters. Those below run in every step."""


class Lora(Transformer):
    Options = LoraOptions
    options: LoraOptions
    unexportable = "a member with lora, whose backbone is not in the run. Export a run without it"

    @property
    def _trained_weights(self) -> float:
        share = 2 * self.options.lora.rank / self.backbone.width
        return share * self._trained_layers * self.backbone.layer_weights

    def check(self) -> str | None:
        from exist_ensemble.models.lora.adapters import check_backbone

        if self.recipe.adaptation:
            raise ExistError(
                f"The run would not hold the adapted backbone that {self.spec.name}'s lora needs.",
                "Set adaptation or lora to null.",
            )
        revision = super().check()
        check_backbone(Path(self.backbone.folder))
        return revision

    def _fitting(self, data: TrainingData) -> Fit:
        from exist_ensemble.models.lora.adapters import LoraTuning

        return LoraTuning(self.spec, self.recipe, self.backbone, data).fit

    def runtime(self, members: Sequence[Member]) -> Runtime:
        from exist_ensemble.models.lora.adapters import LoraRuntime

        return windowed(LoraRuntime(members, self.recipe), self.recipe.windows)
