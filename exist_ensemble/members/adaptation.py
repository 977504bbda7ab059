"""BERT-t: go on with a backbone's masked-language training, on the user's unlabelled posts."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoConfig,
    AutoModelForMaskedLM,
    PreTrainedModel,
    set_seed,
)

from exist_ensemble.errors import ExistError
from exist_ensemble.members.backbone import Backbone
from exist_ensemble.members.cache import cache_path, fingerprint, once
from exist_ensemble.members.devices import Process, this_process
from exist_ensemble.members.dropout import use_byte_dropout
from exist_ensemble.members.storage import load_model, save_model
from exist_ensemble.members.tokens import pad, tokenise
from exist_ensemble.members.trainer import Examples, train_network
from exist_ensemble.progress import log
from exist_ensemble.recipe import Adaptation

_VALIDATION_POSTS = 256


def check_adaptable(backbone: Backbone) -> None:
    config = AutoConfig.from_pretrained(backbone.source, trust_remote_code=False)
    if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or backbone.tokenizer.mask_token_id is None:
        raise ExistError(
            f"The backbone {backbone.source!r} is not a masked-language model, so it cannot be "
            "adapted. Choose another, or leave the step out with --set adaptation=null."
        )


def adapted_folder(backbone: Backbone, texts: Sequence[str], settings: Adaptation) -> Path:
    """The adapted backbone in the cache, which this process trains if it is not there."""
    path = cache_path("adapted", fingerprint(backbone), texts, settings.model_dump())
    checkpoints = path.with_suffix(".checkpoints")
    once(path, lambda draft: _adapt(backbone, texts, settings, checkpoints, draft))
    shutil.rmtree(checkpoints, ignore_errors=True)
    return path


def mask_tokens(
    ids: torch.Tensor, maskable: torch.Tensor, share: float, mask_id: int, vocabulary: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """BERT's noise: of the chosen tokens, 80% are masked, 10% replaced and 10% left as they are."""
    draws = torch.rand(ids.shape).masked_fill(~maskable, 2)
    chosen = draws <= max(share, float(draws.min()))  # never none, which has no loss
    kind = torch.rand(ids.shape)
    noise = torch.where(kind < 0.8, mask_id, torch.randint(vocabulary, ids.shape))
    return torch.where(chosen & (kind < 0.9), noise, ids), chosen


class _Cloze(nn.Module):
    """Scores the vocabulary at the chosen tokens only, which saves most of a step."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model
        self.register_state_dict_post_hook(_untie)  # type: ignore[no-untyped-call]

    def forward(
        self,
        inputs: torch.Tensor,
        attention_mask: torch.Tensor,
        chosen: torch.Tensor,
        labels: torch.Tensor,
    ) -> dict[str, torch.Tensor]:
        output = self.model.get_output_embeddings()
        with output.register_forward_pre_hook(lambda _, states: states[0][chosen]):
            logits = self.model(input_ids=inputs, attention_mask=attention_mask).logits
        return {"loss": nn.functional.cross_entropy(logits.float(), labels[chosen])}


def _untie(_: nn.Module, weights: dict[str, Any], *__: object) -> None:
    """A checkpoint cannot hold the input and output embeddings as one tensor under two names."""
    seen = set()
    for name, weight in weights.items():
        if weight.data_ptr() in seen:
            weights[name] = weight.clone()
        seen.add(weight.data_ptr())


def _adapt(
    backbone: Backbone, texts: Sequence[str], settings: Adaptation, checkpoints: Path, out: Path
) -> None:
    log.info(f"Adapting {backbone.source} to {len(texts):,} unlabelled posts.")
    process, tokenizer = Process(this_process().device), backbone.tokenizer
    set_seed(settings.seed)
    model, missing = load_model(backbone.source, AutoModelForMaskedLM)
    if missing:
        log.warning(
            f"{backbone.source} comes without its masked-language head, so adaptation starts from "
            "a new one and may do harm. Compare with --set adaptation=null."
        )
    if process.device.type == "cpu":
        use_byte_dropout(model)
    tokens, _ = tokenise(tokenizer, texts)
    special = torch.tensor(tokenizer.all_special_ids)

    def batch(rows: list[int]) -> dict[str, torch.Tensor]:
        ids, mask = pad([tokens[row] for row in rows], tokenizer.pad_token_id)
        maskable = ~torch.isin(ids, special)
        inputs, chosen = mask_tokens(
            ids, maskable, settings.mask_share, tokenizer.mask_token_id, len(tokenizer)
        )
        return {"inputs": inputs, "attention_mask": mask, "chosen": chosen, "labels": ids}

    rows = range(len(texts))
    held_out = rows[:: max(20, len(texts) // _VALIDATION_POSTS)]
    train_network(
        _Cloze(model),
        Examples([r for r in rows if r not in held_out], held_out, [*map(len, tokens)], batch),
        settings.training.model_copy(update={"label_smoothing_factor": 0.0}),
        name="adaptation",
        seed=settings.seed,
        keep=None,
        checkpoints=checkpoints,
        process=process,
    )
    # Loaded again as a classifier's encoder, so that it keeps its pretrained pooler.
    set_seed(settings.seed)
    encoder: Any = load_model(backbone.source)[0].base_model
    encoder.load_state_dict(model.base_model.state_dict(), strict=False)
    save_model(encoder, tokenizer, out, "float32")
