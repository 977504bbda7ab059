"""A multilingual encoder with only the tokens that English and Spanish need."""

import json
import string
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from spellchecker import SpellChecker
from tokenizers import Tokenizer, normalizers
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerFast

BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS = 33_000  # each costs 384 bytes in int8, and 60 in the tokenizer's file

_SPECIAL = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}
_CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation + "áéíóúüñ¿¡«»“”"
_CYRILLIC = dict(zip("\u0430\u0441\u0435\u0456\u043e\u0440\u0445\u0443", "aceiopxy", strict=True))


def save_trimmed(texts: Sequence[str], folder: Path) -> None:
    """Keep the tokens of `texts`, then those of the two languages' commonest words."""
    core = AutoTokenizer.from_pretrained(BACKBONE).backend_tokenizer
    core.no_padding()
    look_alikes = (normalizers.Replace(*pair) for pair in _CYRILLIC.items())
    core.normalizer = normalizers.Sequence([core.normalizer, normalizers.Lowercase(), *look_alikes])
    letters = (core.token_to_id(start + each) for each in _CHARACTERS for start in ("", "▁"))
    use = Counter(dict.fromkeys([*range(len(_SPECIAL)), *filter(None, letters)], float("inf")))
    use.update(token for each in core.encode_batch_fast(list(texts)) for token in each.ids)
    for language in ("en", "es"):
        counts = SpellChecker(language).word_frequency
        words = list(counts.dictionary)
        for word, encoding in zip(words, core.encode_batch_fast(words), strict=True):
            use.update(dict.fromkeys(encoding.ids, 1e5 * counts[word] / counts.total_words))
    kept = sorted(token for token, _ in use.most_common(MAX_TOKENS))

    saved = json.loads(core.to_str())
    saved["model"]["vocab"] = [saved["model"]["vocab"][token] for token in kept]
    saved["added_tokens"] = saved["added_tokens"][: len(_SPECIAL)]
    trimmed = Tokenizer.from_str(json.dumps(saved))
    PreTrainedTokenizerFast(tokenizer_object=trimmed, **_SPECIAL).save_pretrained(folder)
    # Attention is much slower with dropout. The other layers keep theirs.
    model = AutoModel.from_pretrained(BACKBONE, attention_probs_dropout_prob=0.0)
    rows = model.get_input_embeddings().weight[kept].detach()
    model.set_input_embeddings(torch.nn.Embedding.from_pretrained(rows, freeze=False))
    model.config.vocab_size = len(kept)
    model.save_pretrained(folder)
