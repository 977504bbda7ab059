"""A backbone's name to a local folder. The Hub is asked only for what is not in its cache."""

from pathlib import Path

from accelerate.utils import patch_environment
from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache
from transformers import AutoModel, AutoTokenizer

from exist_ensemble.errors import causes
from exist_ensemble.models.transformer.storage import WEIGHTS_FILE, quietly

_WEIGHTS = (WEIGHTS_FILE, "pytorch_model.bin")
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")


def resolve(name: str, revision: str | None) -> tuple[Path, str | None]:
    """The folder, and for a name on the Hub its commit."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder, None
    if isinstance(config := try_to_load_from_cache(name, "config.json", revision=revision), str):
        folder = Path(config).parent
        if all(any(any(folder.glob(f)) for f in files) for files in (_WEIGHTS, _VOCABULARIES)):
            return folder, folder.name
    # transformers would have the Hub convert a `.bin` file, from a thread of its own.
    with quietly(), patch_environment(DISABLE_SAFETENSORS_CONVERSION="1"):
        folder = Path(hf_hub_download(name, "config.json", revision=revision)).parent
        AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
        AutoModel.from_pretrained(
            name, revision=revision, trust_remote_code=False, use_kernels=False
        )
    return folder, folder.name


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
