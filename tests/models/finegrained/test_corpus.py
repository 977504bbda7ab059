from collections import Counter

import pytest

from exist_ensemble import ExistError
from exist_ensemble.data.posts import SAMPLES
from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.data.splits.unlabelled import shortest
from exist_ensemble.data.text.sentences import split_sentences
from exist_ensemble.models.finegrained.corpus import read_accounts
from exist_ensemble.models.finegrained.glove import read_glove
from exist_ensemble.recipe import Unlabelled, load_recipe
from exist_ensemble.taxonomies import TAXONOMIES, labels_of
from tests.models.finegrained.conftest import COLUMNS, PLAIN, TASK
from tests.tiny import account_rows, write_rows


def corpus_of(tmp_path, rows, labels="sexism-23", header=COLUMNS):
    recipe = load_recipe("finegrained", PLAIN | {f"{TASK}.labels": labels})
    return read_accounts(Sources(write_rows(tmp_path / "a.tsv", rows, header)), recipe)


def first_labels(corpus):
    return corpus.data.own[0].labels["finegrained"].split(",")


def sides(corpus):
    """The texts that are trained on, and those that are held out."""
    rows, held_out = [*enumerate(corpus.data.own)], corpus.data.held_out
    return ([r.text for n, r in rows if (n in held_out) == side] for side in (False, True))


@pytest.mark.parametrize(("name", "least"), [("train", 15), ("test", 4)])
def test_the_sample_covers_all_23_labels(name, least):
    sources = Sources(SAMPLES["finegrained"] / f"{name}.tsv")
    corpus = read_accounts(sources, load_recipe("finegrained", PLAIN))
    counts = Counter(x for row in corpus.data.own for x in row.labels["finegrained"].split(","))
    assert len(counts) == 23
    assert min(counts.values()) >= least


@pytest.mark.parametrize(
    "cell", ["Pay gap,Threats", " threats ; PAY_GAP,", "Pay gap|Threats", "['Pay gap', 'Threats']"]
)
def test_labels_as_people_type_them(tmp_path, cell):
    corpus = corpus_of(tmp_path, [["a post", cell], *account_rows(9)], header=["Post ", "LABELS"])
    assert first_labels(corpus) == ["Pay gap", "Threats"]


def test_a_row_without_labels_is_left_out(tmp_path, caplog):
    corpus = corpus_of(tmp_path, [["one", "Threats"], ["two", ""], *account_rows(9)])
    assert "two" not in [row.text for row in corpus.data.own]
    assert "a.tsv, line 3" in caplog.text


def test_the_14_labels_merge_the_23(tmp_path):
    rows = [["a post", "Pay gap,Gaslighting,Mansplaining,Sexual assault"], *account_rows(9)]
    corpus = corpus_of(tmp_path, rows, "sexism-14")
    assert len(corpus.labels["finegrained"]) == 14
    assert first_labels(corpus) == ["Hostile work environment", "Sexual assault", "Other"]
    assert TAXONOMIES["sexism-14"].keys() >= {*labels_of(TAXONOMIES["sexism-23"])}


def test_labels_from_the_data(tmp_path):
    rows = [[f"post {n}", cell] for n, cell in enumerate(["joy", "fear,Joy", "anger", "joy"])]
    assert corpus_of(tmp_path, rows, "data").labels["finegrained"] == ("Joy", "anger", "fear")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("Threats,Mansplainig", "line 3: .* 'Mansplainig'. Did you mean 'Mansplaining'"),
        ("MORAL POLICING", r"Did you mean 'Moral policing \(excluding tone policing\)'"),
    ],
)
def test_a_bad_label_gets_its_line_and_the_nearest(tmp_path, cell, message):
    with pytest.raises(ExistError, match=message):
        corpus_of(tmp_path, [["one", "Threats"], ["two", cell], *account_rows(9)])


def test_too_few_posts_are_refused(tmp_path):
    with pytest.raises(ExistError, match="too small"):
        corpus_of(tmp_path, [["the same", "Threats"]] * 9)


def test_a_repeated_text_stays_on_one_side(tmp_path):
    training, validation = sides(corpus_of(tmp_path, account_rows(40) * 2))
    assert len(validation) == 12
    assert not {*training} & {*validation}


def test_no_validation_post_enters_through_another_file(options, tmp_path):
    held_out = [[f"They walked {text}", labels] for text, labels in account_rows(20, seed=7)]
    files = {
        name: write_rows(tmp_path / f"{name}.tsv", [*held_out, *account_rows(99, seed)], COLUMNS)
        for seed, name in enumerate(["labelled", "unlabelled", "negatives"])
    }
    sources = Sources(**files, validation=write_rows(tmp_path / "dev.tsv", held_out, COLUMNS))
    corpus = read_accounts(sources, load_recipe(options["recipe"]))
    signals, validation = sides(corpus)
    assert validation == [text for text, _ in held_out]
    signals += [*corpus.unlabelled["en"], *(post.text for post in corpus.auxiliary.detection)]
    assert len(signals) > 200
    assert not any(text.startswith("They") for text in signals)


def test_the_shortest_posts_of_seven_words_or_more_are_used():
    texts = [" ".join(["word"] * count) for count in (9, 6, 30, 7, 8)]
    chosen = shortest(texts, Unlabelled(posts=3), "")
    assert [len(text.split()) for text in chosen] == [7, 8, 9]


def test_sentences():
    text = 'Dr. Vega said "no!" I left, e.g. at 3.30. Why? Because'
    assert split_sentences(text) == [
        'Dr. Vega said "no!"',
        "I left, e.g. at 3.30.",
        "Why?",
        "Because",
    ]
    assert split_sentences("") == [""]


def test_a_glove_file_with_a_header_and_odd_words(tmp_path):
    (tmp_path / "g.txt").write_bytes(
        b"\xef\xbb\xbf4 2\r\nThe 1 2\r\n\r\nthe 3 4\r\n. . . 5 -6e-1\r\n"
    )
    glove = read_glove(tmp_path / "g.txt")
    assert glove.words == ["the", ". . ."]
    assert glove.vectors.ravel() == pytest.approx([1, 2, 5, -0.6])


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "is empty"), ("a 1 2\nb 3", "line 2"), ("a 1\nb nan", "line 2"), ("word", "line 1")],
)
def test_a_bad_glove_file_is_named(tmp_path, text, message):
    (tmp_path / "g.txt").write_text(text)
    with pytest.raises(ExistError, match=message):
        read_glove(tmp_path / "g.txt")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"topicp": True}, "tasks.finegrained: unknown key 'topicp'. Did you mean 'topic_p'"),
        ({"l_cor.threshold": 2}, "tasks.finegrained.l_cor.threshold"),
        ({"labels": "sexism23"}, "Did you mean 'sexism-23'"),
        ({"labels": ["a,b", "c"]}, "could not hold 'a,b'"),
        ({"labels": ["a", "A"]}, "all different"),
        ({"labels": [True, "b"]}, "Quote it"),
        ({"multi_label": False}, "multi-task needs labels and multi_label"),
        ({f"hierarchy.{s}_stream": False for s in ("static", "contextual", "sentence")}, "are off"),
    ],
)
def test_a_bad_setting_is_named(overrides, message):
    with pytest.raises(ExistError, match=message):
        load_recipe("finegrained", {f"{TASK}.{key}": value for key, value in overrides.items()})
