"""Texts as tensors, for the networks that torch runs."""

from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any, TypeVar

import torch
from accelerate.utils import send_to_device
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from exist_ensemble.models.batches import TOKENS_PER_BATCH, inference_batches
from exist_ensemble.models.tokeniser import Tokeniser

Text = TypeVar("Text", bound=Sized)


def tokeniser_of(tokenizer: PreTrainedTokenizerBase, windows: int = 1) -> Tokeniser:
    length, side = tokenizer.model_max_length, tokenizer.truncation_side
    special = tokenizer.pad_token, tokenizer.unk_token
    return Tokeniser(tokenizer.backend_tokenizer, length, side, *special, windows)


def tokenise(tokeniser: Tokeniser, texts: Sequence[str]) -> tuple[list[torch.Tensor], int]:
    """Each text's ids, and how many texts were cut to the limit."""
    ids, truncated = tokeniser.tokenise(texts)
    return [torch.tensor(each, dtype=torch.long) for each in ids], len(truncated)


def pad(texts: Sequence[torch.Tensor], padding: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids or hidden states padded to the longest text, and their attention mask."""
    padded = pad_sequence(list(texts), batch_first=True, padding_value=padding)
    lengths = torch.tensor([len(text) for text in texts])
    return padded, (torch.arange(padded.shape[1]) < lengths[:, None]).long()


@torch.no_grad()
def outputs_for(
    texts: Sequence[Text],
    batch: Callable[[list[Text]], Mapping[str, Any]],
    network: Callable[..., torch.Tensor],
    device: torch.device,
) -> torch.Tensor:
    """The network's output for each text, in order, computed in batches of like length."""
    batches = list(inference_batches(texts, TOKENS_PER_BATCH[device.type]))
    given = (send_to_device(batch([texts[row] for row in rows]), device) for rows in batches)
    outputs = torch.cat([network(**arguments).float() for arguments in given]).cpu()
    return outputs[torch.tensor([row for rows in batches for row in rows]).argsort()]
