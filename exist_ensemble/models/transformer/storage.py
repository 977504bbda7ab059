"""Hugging Face folders: load one with no remote code, and save one."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import torch
from huggingface_hub.utils.tqdm import enable_progress_bars as enable_download_bars
from safetensors.torch import save_file
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import logging
from xxhash import xxh3_128

from exist_ensemble.errors import ExistError, listed

WEIGHTS_FILE, INDEX_FILE = "model.safetensors", "model.safetensors.index.json"
# Settings that would have transformers fetch a kernel and run it, or read files elsewhere.
_REDIRECT = re.compile(
    r"_?(attn|experts)_implementation(_internal)?|quantization_config|transformers_weights"
    r"|(configuration|fast_tokenizer)_files"
)


@contextmanager
def quietly() -> Iterator[None]:
    """Hide transformers' reports on what we mean to do, such as replace a head. Downloads show."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars:
        logging.disable_progress_bar()
        enable_download_bars()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def redirections(folder: Path, configs: Iterable[str]) -> list[str]:
    keys: list[str] = []
    for name in configs:
        json.loads((folder / name).read_bytes(), object_hook=keys.extend)
    return [*filter(_REDIRECT.fullmatch, keys), *(file.name for file in folder.glob("adapter_*"))]


def weight_files(folder: Path) -> list[Path]:
    """Its safetensors, if it has any. Those that an index lists may not be there."""
    if (whole := folder / WEIGHTS_FILE).exists() or not (folder / INDEX_FILE).exists():
        return [whole] * whole.exists()
    names = sorted({*json.loads((folder / INDEX_FILE).read_bytes())["weight_map"].values()})
    if others := [name for name in names if not re.fullmatch(r"\w[\w.-]*\.safetensors", name)]:
        raise ExistError(
            f"{folder / INDEX_FILE} lists {listed(others, 2)}, not safetensors beside it."
        )
    return [folder / name for name in names]


def weights_digest(folder: Path) -> str:
    digest = xxh3_128()
    for path in [folder / "config.json", *(weight_files(folder) or sorted(folder.glob("*.bin")))]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, xxh3_128).digest())
    return digest.hexdigest()


def check_saved(folder: Path) -> None:
    """A member may be a stranger's, so refuse the redirections that `save_model` never writes."""
    found = redirections(folder, ("config.json", "tokenizer_config.json"))
    found += [file.name for file in folder.glob("*.index.json")]
    if found:
        raise ExistError(
            f"{folder} has {listed(found)}, which could run code or read files outside the run. "
            "Training never writes that, so it is not loaded."
        )


def load_config(folder: str) -> Any:
    return AutoConfig.from_pretrained(folder, trust_remote_code=False, local_files_only=True)


def load_tokenizer(folder: str) -> PreTrainedTokenizerBase:
    with quietly():
        tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False, local_files_only=True
        )
    return tokenizer


def load_model(
    folder: str,
    kind: Any = AutoModelForSequenceClassification,
    dtype: torch.dtype = torch.float32,
    **options: Any,
) -> tuple[PreTrainedModel, list[str]]:
    """A model, and the names of the weights that `folder` did not supply."""
    with quietly():
        model, report = kind.from_pretrained(
            folder,
            dtype=dtype,
            trust_remote_code=False,
            local_files_only=True,
            use_kernels=False,  # on a GPU, it would download code from the Hub and run it
            output_loading_info=True,
            **options,
        )
    for weight in model.parameters():  # conversions from TensorFlow leave them transposed
        weight.data = weight.data.contiguous()
    return model, sorted(report["missing_keys"])


def load_encoder(folder: str, **options: Any) -> PreTrainedModel:
    """The backbone with no head, and so with no weight that was drawn at random."""
    model, missing = load_model(folder, **options)
    if absent := absent_weights(model, missing):
        raise ValueError(f"it lacks the weights {listed(absent, most=2)}.")
    encoder = cast(PreTrainedModel, model.base_model)
    if getattr(encoder, "pooler", None):
        encoder.register_module("pooler", None)
    encoder.eval()
    return encoder


def save_model(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, folder: Path, dtype: str
) -> None:
    """The config says fp32 whatever `dtype` the file holds, so loaders compute in fp32.

    `save_pretrained` is of no use here: under a launch it writes on the main process only.
    """
    folder.mkdir(parents=True)
    model.config.architectures = [type(model).__name__]
    model.config.to_json_file(folder / "config.json")
    weights = {
        name: value.to("cpu", getattr(torch, dtype) if value.is_floating_point() else None)
        for name, value in model.state_dict().items()
    }
    save_file(weights, folder / WEIGHTS_FILE, metadata={"format": "pt"})
    tokenizer.save_pretrained(folder)


def absent_weights(model: PreTrainedModel, missing: list[str]) -> list[str]:
    """Those of the `missing` weights that belong to the encoder itself."""
    prefix = f"{model.base_model_prefix}."
    return [key for key in missing if key.startswith(prefix) and ".pooler." not in key]
