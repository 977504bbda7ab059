"""A backbone's name to a local folder. The Hub is asked only for what is not in its cache."""

from contextlib import suppress
from pathlib import Path

from accelerate.utils import patch_environment
from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache
from transformers import AutoModel, AutoTokenizer

from exist_ensemble.errors import causes
from exist_ensemble.models.transformer.storage import (
    INDEX_FILE,
    WEIGHTS_FILE,
    quietly,
    weight_files,
)

_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")


def resolve(name: str, revision: str | None) -> tuple[Path, str | None]:
    """The folder, and for a name on the Hub its commit."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder, None
    if isinstance(config := try_to_load_from_cache(name, "config.json", revision=revision), str):
        folder = Path(config).parent
        weights = weight_files(folder) or [folder / "pytorch_model.bin"]
        if all(map(Path.exists, weights)) and any(any(folder.glob(v)) for v in _VOCABULARIES):
            return folder, folder.name
    # transformers would have the Hub convert a `.bin` file, from a thread of its own.
    with quietly(), patch_environment(DISABLE_SAFETENSORS_CONVERSION="1"):
        folder = Path(hf_hub_download(name, "config.json", revision=revision)).parent
        AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
        AutoModel.from_pretrained(
            name, revision=revision, trust_remote_code=False, use_kernels=False, device_map="meta"
        )
    return folder, folder.name


def fetch_safetensors(name: str, commit: str) -> Path:
    """The config and weights alone. The Hub is not asked about a commit's file that is cached."""

    def fetch(file: str) -> str:
        cached = try_to_load_from_cache(name, file, revision=commit)
        return cached if isinstance(cached, str) else hf_hub_download(name, file, revision=commit)

    folder = Path(fetch("config.json")).parent
    for file in (WEIGHTS_FILE, INDEX_FILE):
        if not weight_files(folder):
            with suppress(errors.RemoteEntryNotFoundError):
                fetch(file)
    for shard in weight_files(folder):
        fetch(shard.name)
    return folder


def advice(name: str, error: Exception) -> str:
    """What to do where the backbone is sound and the Hub withholds it."""
    chain = list(causes(error))
    statuses = [e.response.status_code for e in chain if isinstance(e, errors.HfHubHTTPError)]
    if any(isinstance(each, errors.GatedRepoError) for each in chain):
        return (
            f"It is gated. Accept its terms at https://huggingface.co/{name}, and `hf auth login`."
        )
    if 429 in statuses:
        return "The Hub is limiting your requests. Wait a few minutes, or `hf auth login` for more."
    is_unreached = any(
        isinstance(each, errors.LocalEntryNotFoundError)
        or type(each).__module__.startswith("httpx")
        for each in chain
    )
    if is_unreached and min(statuses, default=500) >= 500:
        return (
            "It is not cached, and the Hub cannot be reached. Connect, with HF_HUB_OFFLINE unset, "
            "or fetch it elsewhere with `hf download` and name that folder."
        )
    return ""
