"""Posts to the sentences that the hierarchical encoder reads, and their frozen features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from exist_ensemble.data.text.sentences import lower_words, split_sentences
from exist_ensemble.models.finegrained.glove import Glove
from exist_ensemble.models.finegrained.options import Hierarchy
from exist_ensemble.models.transformer.tokens import tokeniser_of


@dataclass(frozen=True)
class Sentences:
    """One post. Its length is its number of tokens."""

    tokens: Sequence[torch.Tensor]
    words: Sequence[torch.Tensor]
    """Rows of the static table."""

    def __len__(self) -> int:
        return sum(map(len, self.tokens))


@dataclass(frozen=True)
class Features:
    sentences: Sentences
    states: torch.Tensor
    """The frozen encoder's output for every token of the post, a sentence at a time."""

    def __len__(self) -> int:
        return len(self.states)

    @classmethod
    def of(
        cls, posts: Sequence[Sentences], encode: Callable[[list[torch.Tensor]], torch.Tensor]
    ) -> list["Features"]:
        """`encode` gives the states of some sentences' tokens, end to end."""
        states = encode([tokens for post in posts for tokens in post.tokens])
        return [*map(cls, posts, states.split([len(post) for post in posts]))]


class SentenceReader:
    def __init__(
        self,
        settings: Hierarchy,
        tokenizer: PreTrainedTokenizerBase,
        encoder: PreTrainedModel,
        glove: Glove | None,
    ) -> None:
        self._settings, self._tokenizer = settings, tokenizer
        self.tokeniser, self.pad_id = tokeniser_of(tokenizer), tokenizer.pad_token_id
        self._rows = {word: row for row, word in enumerate(glove.words, start=1)} if glove else {}
        if glove:  # row 0 is for unknown words
            table = torch.nn.functional.pad(torch.from_numpy(glove.vectors), (0, 0, 1, 0))
        else:
            table = encoder.get_input_embeddings().get_parameter("weight").detach().cpu()
        self._table = table / table.std().clamp(min=1e-6)
        self.sizes = encoder.config.hidden_size, table.shape[1]
        """The widths of a token's state and of a static word vector."""
        self.limit = f"{settings.max_sentences} sentences of {settings.max_words} words"

    def tokenise(self, texts: Sequence[str]) -> tuple[list[Sentences], list[int]]:
        """Each normalised text's sentences, and the places of those cut to `limit`."""
        most, longest = self._settings.max_sentences, self._settings.max_words
        posts = [
            [" ".join(sentence.split()[:longest]) for sentence in split_sentences(text)[:most]]
            for text in texts
        ]
        encoded = iter(self.tokeniser.encode([each for post in posts for each in post]))
        prepared, cut = [], []
        for place, (post, text) in enumerate(zip(posts, texts, strict=True)):
            ids, are_cut = zip(*islice(encoded, len(post)), strict=True)
            own = [torch.tensor(each, dtype=torch.long) for each in ids]
            cut += [place] * (any(are_cut) or " ".join(post) != text)
            prepared.append(Sentences(own, [*map(self._words, post)] if self._rows else own))
        return prepared, cut

    def batch(self, posts: Sequence[Features]) -> dict[str, torch.Tensor]:
        """`HierarchicalEncoder`'s arguments."""
        words = [each for post in posts for each in post.sentences.words]
        return {
            "states": torch.cat([post.states for post in posts]),
            "state_counts": torch.tensor([len(s) for post in posts for s in post.sentences.tokens]),
            "words": self._table[torch.cat(words)],
            "word_counts": torch.tensor([len(each) for each in words]),
            "sentence_counts": torch.tensor([len(post.sentences.tokens) for post in posts]),
        }

    def _words(self, sentence: str) -> torch.Tensor:
        words = lower_words(sentence)[: self._tokenizer.model_max_length]
        return torch.tensor([self._rows.get(word, 0) for word in words] or [0])
