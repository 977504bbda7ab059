"""Block A of Abburi et al.'s figure 2: words to sentences to a post."""

import torch
from torch import nn

from exist_ensemble.recipe import Hierarchy


class AttentiveLSTM(nn.Module):
    """A biLSTM under Yang et al.'s attention, over sequences that lie end to end.

    Each direction has its own LSTM, and reads its padding last. That gives a packed biLSTM's
    result through the CPU's fused kernel, which packed sequences cannot use.
    """

    def __init__(self, width: int, size: int, attention_size: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(width, size, batch_first=True)
        self.back = nn.LSTM(width, size, batch_first=True)
        self.attention = nn.Sequential(
            nn.Linear(2 * size, attention_size), nn.Tanh(), nn.Linear(attention_size, 1, bias=False)
        )

    def forward(self, steps: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        starts, order = lengths.cumsum(0) - lengths, lengths.argsort(stable=True)
        groups = order.tensor_split(_cheapest_cut(lengths[order]))
        vectors = torch.cat([self._read(steps, starts[rows], lengths[rows]) for rows in groups])
        return vectors[order.argsort()]

    def _read(
        self, steps: torch.Tensor, starts: torch.Tensor, lengths: torch.Tensor
    ) -> torch.Tensor:
        positions, last = (
            torch.arange(int(lengths.max()), device=steps.device),
            lengths[:, None] - 1,
        )
        onward = positions.minimum(last)
        reverse = last - onward
        ahead, _ = self.ahead(steps[starts[:, None] + onward])
        back, _ = self.back(steps[starts[:, None] + reverse])
        states = torch.cat([ahead, back.gather(1, reverse[..., None].expand_as(back))], dim=2)
        scores = self.attention(states).masked_fill((positions > last)[..., None], -torch.inf)
        vectors: torch.Tensor = (scores.softmax(dim=1) * states).sum(dim=1)
        return vectors


class HierarchicalEncoder(nn.Module):
    def __init__(self, settings: Hierarchy, state_size: int, word_size: int) -> None:
        super().__init__()

        def reader(width: int) -> AttentiveLSTM:
            return AttentiveLSTM(width, settings.lstm_size, settings.attention_size)

        self.size = 2 * settings.lstm_size
        self.contextual = reader(state_size) if settings.contextual_stream else None
        self.static = reader(word_size) if settings.static_stream else None
        self.sentence_stream = settings.sentence_stream
        word_streams = settings.contextual_stream + settings.static_stream
        self.post = reader(word_streams * self.size + settings.sentence_stream * state_size)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(
        self,
        states: torch.Tensor,
        state_counts: torch.Tensor,
        words: torch.Tensor,
        word_counts: torch.Tensor,
        sentence_counts: torch.Tensor,
    ) -> torch.Tensor:
        states, streams = states.float(), []
        if self.contextual:
            streams.append(self.contextual(states, state_counts))
        if self.static:
            streams.append(self.static(words, word_counts))
        if self.sentence_stream:
            streams.append(means(states, state_counts))
        sentences = self.dropout(torch.cat([stream.float() for stream in streams], dim=1))
        vectors: torch.Tensor = self.dropout(self.post(sentences, sentence_counts))
        return vectors


def means(steps: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """The mean of each sequence, where they lie end to end."""
    return torch.segment_reduce(steps.float(), "mean", lengths=lengths)


def hierarchical_classifier(
    settings: Hierarchy, sizes: tuple[int, int], labels: int
) -> nn.ModuleDict:
    """What a member saves: the encoder, and the main task's head."""
    encoder = HierarchicalEncoder(settings, *sizes)
    return nn.ModuleDict({"encoder": encoder, "head": nn.Linear(encoder.size, labels)})


def _cheapest_cut(lengths: torch.Tensor) -> list[int]:
    """Where to cut rising lengths in two so as to pad least, if that saves a second call's cost."""
    saved = torch.arange(1, len(lengths) + 1, device=lengths.device) * (lengths[-1] - lengths)
    return [int(saved.argmax()) + 1] if saved.max() > 128 else []
