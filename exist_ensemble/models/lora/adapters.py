"""Train, save and load a member's adapters, through peft.

A run may be a stranger's, and may name a stranger's backbone. So loading builds the adapters from
the recipe, never from `adapter_config.json`, and reads only a backbone's config and safetensors.
"""

import copy
import json
import re
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import BaseModel, Field
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from exist_ensemble.ensemble.member import Member, MemberSpec
from exist_ensemble.errors import ExistError, first_line, listed, needing_extra
from exist_ensemble.models.lora.kind import LoraOptions
from exist_ensemble.models.transformer import hub
from exist_ensemble.models.transformer.backbone import fresh_classifier, head_layers, kept_layers
from exist_ensemble.models.transformer.devices import precision
from exist_ensemble.models.transformer.fitting import FineTuning
from exist_ensemble.models.transformer.layers import view
from exist_ensemble.models.transformer.runtime import TransformerRuntime
from exist_ensemble.models.transformer.storage import (
    absent_weights,
    load_config,
    load_model,
    redirections,
    weight_files,
    weights_digest,
)

with needing_extra("lora", "A member with lora"):
    import peft

_WEIGHTS, _CONFIG, _BACKBONE = "adapter_model.safetensors", "adapter_config.json", "backbone.json"


class _Pin(BaseModel, frozen=True):
    """Which weights the backbone's name stood for: a commit on the Hub, or a folder's hash."""

    revision: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")] | None
    xxh3_128: str | None
    pad_token_id: int


def check_backbone(folder: Path) -> None:
    if found := redirections(folder, ["config.json"]):
        raise ExistError(
            f"The backbone in {folder} has {listed(found)}, which could run code or read other "
            "files, so lora does not load it.",
            "Choose one that is neither quantised nor an adapter.",
        )
    if not weight_files(folder):
        raise ExistError(
            f"The backbone in {folder} has no safetensors, and a run never loads a pickle.",
            "For lora, choose one that has them.",
        )


class LoraTuning(FineTuning):
    def _classifier(self, member: Member) -> tuple[PreTrainedModel, Callable[[Path], None]]:
        model = fresh_classifier(self._backbone, member, precision(self._recipe))
        adapters = _with_adapters(model, member.spec.options)
        for weight in (weight for weight in model.parameters() if weight.requires_grad):
            weight.data = weight.data.float()  # an update can be less than bf16's last bit
        return model, partial(self._save, adapters)

    def _save(self, adapters: Any, folder: Path) -> None:
        """As peft does, but with no card or local path, and the same bytes every time."""
        folder.mkdir(parents=True)
        backbone, dtype = self._backbone, getattr(torch, self._recipe.save_dtype)
        weights = {name: value.to("cpu", dtype) for name, value in _weights(adapters).items()}
        save_file(weights, folder / _WEIGHTS, metadata={"format": "pt"})
        config = adapters.peft_config["default"].to_dict() | {"revision": backbone.revision}
        config["base_model_name_or_path"] = backbone.revision and backbone.name
        (folder / _CONFIG).write_text(json.dumps(config, indent=2, default=sorted) + "\n")
        digest = None if backbone.revision else weights_digest(Path(backbone.folder))
        padding = backbone.tokenizer.pad_token_id
        pin = _Pin(revision=backbone.revision, xxh3_128=digest, pad_token_id=padding)
        (folder / _BACKBONE).write_text(pin.model_dump_json(indent=2) + "\n")
        tokenizer = copy.copy(backbone.tokenizer)
        tokenizer.chat_template = None  # a program, of no use to a classifier
        tokenizer.save_pretrained(folder)


class LoraRuntime(TransformerRuntime):
    """The members share one copy of their backbone."""

    can_pack = False  # peft reads its layers' weights

    @cached_property
    def _backbones(self) -> dict[_Pin, PreTrainedModel]:
        return {}

    def _model(self, member: Member, folder: Path) -> PreTrainedModel:
        if (
            pin := _Pin.model_validate_json((folder / _BACKBONE).read_bytes())
        ) not in self._backbones:
            self._backbones[pin] = self._backbone(member.spec, pin)
        model = view(self._backbones[pin])
        name, last = head_layers(model).popitem()
        shape = last.in_features, len(member.head.classes), last.bias is not None
        model.set_submodule(name, nn.Linear(*shape, dtype=self._dtype))
        adapters, saved = _with_adapters(model, member.spec.options), load_file(folder / _WEIGHTS)
        if differing := sorted(_weights(adapters).keys() ^ saved.keys()):
            raise ValueError(f"its adapters differ from the recipe's in {listed(differing, 2)}.")
        peft.set_peft_model_state_dict(adapters, saved)
        return model

    def _backbone(self, spec: MemberSpec, pin: _Pin) -> PreTrainedModel:
        check_backbone(folder := _folder_of(spec.backbone, pin))
        options = kept_layers(load_config(str(folder)), spec.options.layers)
        options |= {"pad_token_id": pin.pad_token_id, **self._padding.model_options}
        model, missing = load_model(str(folder), dtype=self._dtype, use_safetensors=True, **options)
        if absent := absent_weights(model, missing):
            raise ExistError(f"The backbone in {folder} lacks the weights {listed(absent, 2)}.")
        return model


def _folder_of(name: str, pin: _Pin) -> Path:
    if pin.revision:
        try:
            return hub.fetch_safetensors(name, pin.revision)
        except Exception as error:  # the Hub and its HTTP client share no base class
            advice = hub.advice(name, error) or first_line(error)
            raise ExistError(f"Cannot fetch {name!r}, which lora adapted. {advice}") from error
    folder = Path(name).expanduser()
    if not (folder / "config.json").is_file() or weights_digest(folder) != pin.xxh3_128:
        raise ExistError(
            f"{name} should hold the backbone that lora adapted, but is missing or has changed.",
            "Put it back, or train again. A backbone from the Hub is found on any machine.",
        )
    return folder


def _with_adapters(model: PreTrainedModel, options: LoraOptions) -> Any:
    """On every linear layer of the trained layers. The head and any pooler are trained whole."""
    body, depth = model.base_model, model.config.num_hidden_layers
    lowest, inside = depth - (options.trained_layers or depth), set(body.modules())
    linear = {
        name: module
        for name, module in model.named_modules()
        if module in inside and isinstance(module, nn.Linear | Conv1D)
        if (layer := re.search(r"\.(\d+)\.", name)) and int(layer[1]) >= lowest
    }
    whole = [n for n, part in model.named_children() if part is not body and [*part.parameters()]]
    whole += [f"{model.base_model_prefix}.pooler"] * bool(getattr(body, "pooler", None))
    config = peft.LoraConfig(
        task_type="SEQ_CLS",
        r=options.lora.rank,
        lora_alpha=options.lora.alpha or 2 * options.lora.rank,  # type: ignore[arg-type]
        lora_dropout=options.lora.dropout,
        target_modules=[*linear],
        modules_to_save=whole,
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in linear.values()),
    )
    model.config.use_cache = False
    return peft.get_peft_model(model, config)


def _weights(adapters: Any) -> dict[str, torch.Tensor]:
    # By default peft would ask the Hub whether the vocabulary has grown.
    return dict(peft.get_peft_model_state_dict(adapters, save_embedding_layers=False))
