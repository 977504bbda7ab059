import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from exist_ensemble import ExistError
from exist_ensemble.ensemble.thresholds import best_thresholds, label_sets
from exist_ensemble.models.finegrained.auxiliary import cluster_targets
from exist_ensemble.models.finegrained.detection import Detection, detection_posts, pair_up
from exist_ensemble.models.finegrained.lda2vec import lda2vec


def test_lda2vec_recovers_planted_topics():
    rng, planted = random.Random(0), [number % 4 for number in range(600)]
    common = [f"common{n}" for n in range(20)]
    words = [[f"topic{topic}word{n}" for n in range(25)] for topic in range(4)]
    texts = [" ".join(rng.choices(words[topic] + common[:10], k=14)) for topic in planted]
    found = lda2vec(texts, topics=4, epochs=20, seed=1)
    assert adjusted_rand_score(planted, found.proportions.argmax(dim=1)) > 0.9
    assert found.proportions.max(dim=1).values.mean() > 0.9  # sparse; an even mix has 0.25
    themes = [{word[:6] for word in top[:10]} for top in found.top_words]
    assert sorted(map(sorted, themes)) == [[f"topic{topic}"] for topic in range(4)]


def test_posts_with_no_usable_words_get_even_proportions():
    assert lda2vec(["", "the a", "😤"], 2, 1, 0).proportions.tolist() == [[0.5, 0.5]] * 3


def test_clusters_are_found_in_both_sets_and_given_for_the_labelled():
    unlabelled = torch.tensor([[100.0], [101], [200], [201]])
    clusters = cluster_targets(torch.tensor([[0.0], [5], [10], [199]]), unlabelled, 3, seed=0)
    assert adjusted_rand_score([0, 0, 0, 1], clusters) == 1


def test_only_short_past_tense_posts_with_a_keyword_are_accounts():
    general = [
        "We went to the coast.",
        "We go to the coast.",
        "They went to the weir.",
        "I went. It rained. So what.",
        "I went on and on and on and on and on.",
    ]
    pools = {True: (Path("u"), ["He shouted at me."]), False: (Path("n"), general)}
    labelled = ["One two three four. Five six seven."] * 10
    assert detection_posts(pools, labelled, ["i", "We", "he"], seed=0) == [
        Detection("He shouted at me.", True),
        Detection("We went to the coast.", False),
    ]
    with pytest.raises(ExistError, match="n has no post that s_det can use"):
        detection_posts(pools, labelled, ["he"], seed=0)


def test_every_labelled_post_gets_a_partner_and_the_kinds_are_balanced():
    posts = [Detection("", kind) for kind in [True] * 2 + [False] * 30]
    partners = pair_up(dict.fromkeys(range(100, 120), 5), posts, [1] * 32, seed=0)
    assert sorted(partners) == list(range(100, 120))
    assert Counter(posts[index].about_sexism for index in partners.values()) == {
        True: 10,
        False: 10,
    }


def test_a_label_is_predicted_at_a_half_or_as_the_top_one():
    probabilities = np.array([[0.5, 0.9, 0.49], [0.1, 0.2, 0.3], [1, 1, 0]])
    assert label_sets(probabilities).tolist() == [[1, 1, 0], [0, 0, 1], [1, 1, 0]]
    assert label_sets(np.array([[0.15, 0.6]]), np.array([0.2, 0.9])).tolist() == [[1, 0]]


def test_thresholds_separate_each_label_and_a_rare_one_gets_the_common_one():
    gold = np.zeros((200, 4), dtype=bool)
    gold[:30, 0] = gold[30:60, 1] = gold[60:100, 2] = gold[0, 3] = True
    probabilities = np.where(gold, [0.3, 0.9, 0.9, 0.1], [0.1, 0.7, 0.7, 0.01])
    assert best_thresholds(probabilities, gold) == pytest.approx([0.2, 0.8, 0.8, 0.8], abs=0.021)
