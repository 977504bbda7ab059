"""The targets of Topic-p and Cl-pred, learned from training and unlabelled posts together."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from sklearn.cluster import KMeans

from exist_ensemble.cache import cache_path, once
from exist_ensemble.models.finegrained import TOPICS_FILE
from exist_ensemble.models.finegrained.lda2vec import Topics, lda2vec
from exist_ensemble.models.finegrained.options import TopicP
from exist_ensemble.progress import log

_PROPORTIONS_FILE = "proportions.safetensors"


def topic_targets(
    labelled: Sequence[str], unlabelled: Sequence[str], settings: TopicP, seed: int
) -> Topics:
    """The labelled posts' topic proportions, and the topics' top words."""
    texts = [*labelled, *unlabelled]

    def write(draft: Path) -> None:
        log.info(f"Finding {settings.topics} topics in {len(texts):,} posts.")
        topics = lda2vec(texts, settings.topics, settings.epochs, seed)
        draft.mkdir()
        save_file({"proportions": topics.proportions}, draft / _PROPORTIONS_FILE)
        write_top_words(topics, draft)

    folder = once(cache_path("topics", texts, settings.topics, settings.epochs, seed), write)
    proportions = load_file(folder / _PROPORTIONS_FILE)["proportions"][: len(labelled)]
    return Topics(proportions, json.loads((folder / TOPICS_FILE).read_bytes()))


def write_top_words(topics: Topics, folder: Path) -> None:
    text = json.dumps(topics.top_words, ensure_ascii=False, indent=2)
    (folder / TOPICS_FILE).write_text(text + "\n", encoding="utf-8")


def cluster_targets(
    labelled: torch.Tensor, unlabelled: torch.Tensor, clusters: int, seed: int
) -> torch.Tensor:
    """The labelled posts' clusters, from both sets' post vectors."""
    vectors = torch.cat([labelled, unlabelled]).numpy()
    found = KMeans(clusters, n_init=3, random_state=seed).fit_predict(vectors)
    return torch.from_numpy(found[: len(labelled)]).long()
