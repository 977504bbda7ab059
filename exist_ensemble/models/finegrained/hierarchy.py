"""Block A of Abburi et al.'s figure 2: words to sentences to a post."""

import torch
from torch import nn

from exist_ensemble.models.finegrained.lstm import lstm_states
from exist_ensemble.models.finegrained.options import Hierarchy


class AttentiveLSTM(nn.Module):
    """A biLSTM under Yang et al.'s attention, over sequences that lie end to end."""

    def __init__(self, width: int, size: int, attention_size: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(width, size, batch_first=True)
        self.back = nn.LSTM(width, size, batch_first=True)
        self.attention = nn.Sequential(
            nn.Linear(2 * size, attention_size), nn.Tanh(), nn.Linear(attention_size, 1, bias=False)
        )

    def forward(self, steps: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        # Packed order: every sequence's first step, the longest sequence first, then the second.
        order = lengths.argsort(descending=True, stable=True)
        present = torch.arange(int(lengths.max()), device=steps.device)[:, None] < lengths[order]
        position, rank = present.nonzero(as_tuple=True)
        sequence, batch_sizes, ends = order[rank], present.sum(dim=1).cpu(), lengths.cumsum(0)
        onward, reverse = (ends - lengths)[sequence] + position, ends[sequence] - 1 - position
        ahead = lstm_states(self.ahead, steps.index_select(0, onward), batch_sizes)
        back = lstm_states(self.back, steps.index_select(0, reverse), batch_sizes)
        states = torch.cat([ahead, back.index_select(0, reverse.argsort()[onward])], dim=1)
        scores = torch.full(present.shape, -torch.inf, device=steps.device)
        scores[position, rank] = self.attention(states).squeeze(1).float()
        weighted = scores.softmax(dim=0)[position, rank, None] * states
        return weighted.new_zeros(len(lengths), states.shape[1]).index_add(0, sequence, weighted)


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
    sums = torch.zeros(len(lengths), steps.shape[1], device=steps.device)
    return sums.index_add(0, torch.repeat_interleave(lengths), steps.float()) / lengths[:, None]


def hierarchical_classifier(
    settings: Hierarchy, sizes: tuple[int, int], labels: int
) -> nn.ModuleDict:
    """What a member saves: the encoder, and the main task's head."""
    encoder = HierarchicalEncoder(settings, *sizes)
    return nn.ModuleDict({"encoder": encoder, "head": nn.Linear(encoder.size, labels)})
