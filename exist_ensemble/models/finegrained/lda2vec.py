"""lda2vec (Moody, 2016): skip-gram whose context adds a post's sparse mixture of topic vectors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from torch import nn
from torch.nn.functional import embedding, logsigmoid, normalize

from exist_ensemble.data.text.sentences import lower_words
from exist_ensemble.models.batches import TrainingBatches
from exist_ensemble.models.transformer.tokens import pad
from exist_ensemble.progress import progress_bar

_SIZE = 64
_WINDOW = 5
_NEGATIVES = 15
_NOISE_WORDS = 64  # drawn once a batch and shared, then weighted as `_NEGATIVES` draws
_MAX_VOCABULARY = 20_000
_MAX_WORDS = 128  # of a post
_MIN_STEPS = 20  # in an epoch, so that a small corpus is learned too
_PRIOR = 0.02  # the Dirichlet term's weight beside one pair of words
_TOP_WORDS = 15


@dataclass(frozen=True)
class Topics:
    proportions: torch.Tensor
    """Posts x topics. They are even for a post with fewer than two words of the vocabulary."""
    top_words: list[list[str]]


class _Lda2vec(nn.Module):
    def __init__(self, posts: int, topics: int, frequencies: torch.Tensor) -> None:
        super().__init__()
        self.noise = frequencies**0.75
        self.weights = nn.Parameter(torch.zeros(posts, topics))
        self.topics = nn.Parameter(torch.zeros(topics, _SIZE))
        self.pivots = nn.Parameter(torch.randn(len(frequencies), _SIZE) * 0.01)
        self.targets = nn.Parameter(torch.zeros(len(frequencies), _SIZE))

    def forward(
        self, posts: torch.Tensor, words: torch.Tensor, present: torch.Tensor, prior: float
    ) -> torch.Tensor:
        log_shares = embedding(posts, self.weights, sparse=True).log_softmax(dim=1)
        # Half of the pivots are dropped whole, or they would leave the topics nothing to explain.
        pivots = embedding(words, self.pivots) * (torch.rand(*words.shape, 1) < 0.5)
        contexts = pivots + (log_shares.exp() @ self.topics)[:, None]
        positions = torch.arange(words.shape[1])
        distance = (positions[:, None] - positions).abs()
        pairs = present[:, :, None] * present[:, None] * ((distance > 0) & (distance <= _WINDOW))
        near = logsigmoid(contexts @ embedding(words, self.targets).mT)
        noise = embedding(torch.multinomial(self.noise, _NOISE_WORDS, True), self.targets)
        far = _NEGATIVES * logsigmoid(-contexts @ noise.T).mean(dim=2, keepdim=True)
        skip_gram = ((near + far) * pairs).sum(dim=(1, 2)) / pairs.sum(dim=(1, 2))
        # The log-likelihood of a Dirichlet with concentration 1 / topics, which favours few topics.
        dirichlet = (1 / len(self.topics) - 1) * log_shares.mean(dim=1)
        return -(skip_gram + prior * dirichlet).mean()

    @torch.no_grad()
    def separate_topics(self, posts: Sequence[int], ids: Sequence[torch.Tensor], seed: int) -> None:
        """Lean each post towards its cluster in the word space that has been learned so far.

        Equal topics get equal gradients, and from a random start one topic swallows several themes.
        """
        vectors = torch.stack([self.pivots[ids[post]].mean(dim=0) for post in posts])
        vectors = normalize(vectors - vectors.mean(dim=0))
        count = min(len(self.topics), len(vectors.unique(dim=0)))
        clusters = KMeans(count, n_init=3, random_state=seed).fit_predict(vectors.numpy())
        self.weights[list(posts), clusters.tolist()] = 1


def lda2vec(texts: Sequence[str], topics: int, epochs: int, seed: int) -> Topics:
    posts = [
        [word for word in lower_words(text) if len(word) > 2 and word not in ENGLISH_STOP_WORDS]
        for text in texts
    ]
    counts = Counter(word for post in posts for word in post)
    vocabulary = [word for word, count in counts.most_common(_MAX_VOCABULARY) if count > 1]
    index = {word: number for number, word in enumerate(vocabulary)}
    ids = [torch.tensor([index[w] for w in post if w in index][:_MAX_WORDS]) for post in posts]
    usable = [row for row, words in enumerate(ids) if len(words) > 1]
    torch.manual_seed(seed)
    model = _Lda2vec(len(texts), topics, torch.tensor([float(counts[w]) for w in vocabulary]))
    if usable:
        _train(model, ids, usable, epochs, seed)
    with torch.no_grad():
        # What sets a topic apart, weighted so that a word seen twice does not lead the list.
        affinity = (model.topics - model.topics.mean(dim=0)) @ model.targets.T
        ranks = (affinity * model.noise.log()).argsort(dim=1, descending=True)[:, :_TOP_WORDS]
        top_words = [[vocabulary[word] for word in topic] for topic in ranks.tolist()]
        return Topics(model.weights.softmax(dim=1), top_words)


def _train(
    model: _Lda2vec, ids: Sequence[torch.Tensor], usable: Sequence[int], epochs: int, seed: int
) -> None:
    # A post's weights get one gradient an epoch, so they need long steps.
    mixtures = torch.optim.SparseAdam([model.weights], lr=0.3)
    vectors = torch.optim.Adam([model.topics, model.pivots, model.targets], lr=0.01, fused=True)
    words_alone = epochs // 4
    size = min(256, max(1, len(usable) // _MIN_STEPS))
    batches = TrainingBatches([len(ids[row]) for row in usable], size, seed)
    with progress_bar() as bar:
        for epoch in bar.track(range(epochs), description="topics"):
            batches.epoch = epoch
            if epoch == words_alone:
                model.separate_topics(usable, ids, seed)
            for batch in batches:
                rows = [usable[index] for index in batch]
                words, present = pad([ids[row] for row in rows], 0)
                # The prior grows from nothing, or it would tie posts to unformed topics.
                model(torch.tensor(rows), words, present, _PRIOR * epoch / epochs).backward()
                vectors.step()
                if epoch > words_alone:  # once the topics have had an epoch to move apart
                    mixtures.step()
                model.zero_grad()
