"""BERT-t: go on with a backbone's masked-language training, on the user's unlabelled posts."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import (
    AutoModelForMaskedLM,
    DataCollatorForLanguageModeling,
    PreTrainedModel,
    set_seed,
)

from exist_ensemble.cache import cache_path, once
from exist_ensemble.models.fitted import TrainingData
from exist_ensemble.models.transformer.backbone import Backbone
from exist_ensemble.models.transformer.devices import device_for
from exist_ensemble.models.transformer.dropout import use_byte_dropout
from exist_ensemble.models.transformer.storage import load_model, save_model
from exist_ensemble.models.transformer.tokens import pad, tokenise, tokeniser_of
from exist_ensemble.models.transformer.trainer import Examples, Settings, train_network
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.progress import log
from exist_ensemble.recipe import Adaptation, Recipe

_VALIDATION_POSTS = 256


def adapted(backbone: Backbone, recipe: Recipe, data: TrainingData) -> Backbone:
    """The backbone after the recipe's adaptation, if it has one.

    The run keeps its own copy while it trains, so that all members start from the same weights
    whichever machine trains them, and whatever becomes of the cache.
    """
    if not ((settings := recipe.adaptation) and (texts := data.unlabelled)):
        return backbone

    path = cache_path("adapted", backbone.fingerprint, texts, settings.model_dump())

    def copy(draft: Path) -> None:
        checkpoints, device = path.with_suffix(".checkpoints"), device_for(recipe)
        once(path, lambda out: _adapt(backbone, texts, settings, device, checkpoints, out))
        shutil.rmtree(checkpoints, ignore_errors=True)
        shutil.copytree(path, draft)

    return replace(backbone, folder=str(once(data.work / "adapted" / path.name, copy)))


class _MaskedLM(nn.Module):
    """Scores the vocabulary at the masked tokens only, which saves most of a step."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model
        self.register_state_dict_post_hook(_untie)  # type: ignore[no-untyped-call]

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, labels: torch.Tensor) -> Any:
        output, chosen = self.model.get_output_embeddings(), labels >= 0
        with output.register_forward_pre_hook(lambda _, states: states[0][chosen]):
            logits = self.model(input_ids=ids, attention_mask=mask).logits.float()
        total = nn.functional.cross_entropy(logits, labels[chosen], reduction="sum")
        return {"loss": total / max(len(logits), 1)}  # a short batch may have no masked token


def _untie(_: nn.Module, weights: dict[str, Any], *__: object) -> None:
    """A checkpoint cannot hold the input and output embeddings as one tensor under two names."""
    seen = set()
    for name, weight in weights.items():
        if weight.data_ptr() in seen:
            weights[name] = weight.clone()
        seen.add(weight.data_ptr())


def _adapt(
    backbone: Backbone,
    texts: Sequence[str],
    settings: Adaptation,
    device: torch.device,
    checkpoints: Path,
    out: Path,
) -> None:
    log.info(f"Adapting {backbone.name} to {len(texts):,} unlabelled posts.")
    set_seed(settings.seed)
    tokenizer, (model, missing) = (
        backbone.tokenizer,
        load_model(backbone.folder, AutoModelForMaskedLM),
    )
    if missing:
        log.warning(
            f"{backbone.name} comes without its masked-language head, so adaptation starts from "
            "a new one and may do harm. Compare with --set adaptation=null."
        )
    use_byte_dropout(model, device)
    tokens, _ = tokenise(tokeniser_of(tokenizer), texts)
    masking = DataCollatorForLanguageModeling(tokenizer, mlm_probability=settings.mask_share)

    def batch(rows: list[int]) -> dict[str, torch.Tensor]:
        ids, mask = pad([tokens[row] for row in rows], tokenizer.pad_token_id)
        ids, labels = masking.torch_mask_tokens(ids)
        return {"ids": ids, "mask": mask, "labels": labels}

    rows = range(len(texts))
    held_out = rows[:: max(20, len(texts) // _VALIDATION_POSTS)]
    examples = Examples(
        [r for r in rows if r not in held_out], held_out, [*map(len, tokens)], batch
    )
    plain = {"label_smoothing_factor": 0.0, "metric_for_best_model": None}
    own = Settings("adaptation", settings.training.model_copy(update=plain), settings.seed)
    train_network(_MaskedLM(model), examples, own, checkpoints, ProcessGroup(), device)
    model.cpu()  # the Trainer's cycles would keep it on the device
    # Loaded again as a classifier's encoder, so that it keeps its pretrained pooler.
    set_seed(settings.seed)
    encoder: Any = load_model(backbone.folder)[0].base_model
    encoder.load_state_dict(model.base_model.state_dict(), strict=False)
    save_model(encoder, tokenizer, out, "float32")
