"""A post is read whole, and its most sexist span decides."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble import load
from exist_ensemble.data.text.spans import SHORT_WORDS, halves, spans_of, word_count
from exist_ensemble.ensemble.long_posts import yes_class
from exist_ensemble.tasks import Task
from tests import counting
from tests.conftest import json_lines

SEXIST = "Women are too stupid to vote and belong in the kitchen."
EVERYDAY = [
    f"{who} {what}."
    for who in ("My neighbour", "The new driver", "Our teacher", "A friend from work")
    for what in (
        "took the early train to the coast on Saturday",
        "says that the bakery opens at seven now",
        "has planted tomatoes along the back fence",
        "could not find the charger for the laptop",
    )
]
TEXTS = st.lists(
    st.sampled_from(["word", "Word", "end.", '"Said', 'so."', "\n", "@ana", "http://a.org", "¿y?"]),
    min_size=SHORT_WORDS + 1,
    max_size=200,
).map(" ".join)


@pytest.fixture(scope="module")
def ready():
    return load()


def among(sentence, place):
    return " ".join([*EVERYDAY[:place], sentence, *EVERYDAY[place:]])


def odds(prediction, task="sexist", label="yes"):
    return prediction.scores[task][label] / (1 - prediction.scores[task][label])


@pytest.mark.parametrize("place", [0, 8, 16])
def test_a_sexist_sentence_decides_wherever_it_stands(ready, place):
    [long] = ready.predict(text := among(SEXIST, place))
    [alone] = ready.predict(span := text[slice(*long.span)])
    assert (long.labels, long.notes) == (alone.labels, ())
    assert (long.labels["sexist"], SEXIST in span, alone.span) == ("yes", True, None)
    divisor = max(len(text.split()) / 50, len(spans_of(text)) / 5)
    assert odds(long) == pytest.approx(odds(alone) / divisor)
    assert sum(long.scores["category"].values()) == pytest.approx(1)


def test_an_everyday_post_is_not_flagged_and_no_punctuation_is_needed(ready):
    bare = among(f"{SEXIST} {SEXIST}", 16).lower().replace(".", "")
    plain, unpunctuated = ready.predict([" ".join(EVERYDAY), bare])
    assert (plain.labels["sexist"], unpunctuated.labels["sexist"]) == ("no", "yes")


def test_a_few_words_of_many_tokens_are_read_to_their_end(ready):
    links = " ".join(f"x{n}q{n}z{n}_{n}/{n}" for n in range(30))
    [answer] = ready.predict(text := f"{links} {SEXIST}", languages="en")
    assert (answer.labels["sexist"], answer.notes) == ("yes", ())
    assert text[slice(*answer.span)].endswith(SEXIST)


def test_an_explanation_shows_the_span_and_its_words(command):
    status, out, _ = command("predict", "--text", among(SEXIST, 16) * 2, "--explain")
    assert status == 0
    assert f"decided by the span: {SEXIST}\n" in out
    assert {*re.findall(r"^  [+-]\d\.\d\d (.+)", out, re.M)} < {*SEXIST.split()}


def test_a_trained_run_takes_the_category_from_the_same_span(counted, command, saved, tmp_path):
    text = " ".join(["They said zero zero zero today."] * 12 + ["Then came golf golf at last."])
    [answer] = load(run := counted()).predict(text)
    assert answer.labels == {"task1": "sexist", "task2": "misogyny-non-sexual-violence"}
    file, out = saved(f"text\n{text}\n"), tmp_path / "a.jsonl"
    command("predict", file, "--run", run, "--out", out, "--labels-only")
    assert answer.labels.items() < json_lines(out)[0].items()


def test_a_short_post_is_read_once(counted):
    load(counted()).predict(text := " ".join(["One more alpha."] * (SHORT_WORDS // 3)))
    assert counting.texts_read() == [text]


def test_a_run_with_windows_is_given_the_post_whole(counted):
    [answer] = load(counted({"windows": 2})).predict(text := among("alpha alpha alpha.", 3))
    assert (counting.texts_read(), answer.span) == ([text], None)


@given(TEXTS)
def test_spans_are_short_and_leave_out_no_word(text):
    for spans in (spans_of(text), halves(text, (0, len(text)))):
        covered = {place for start, end in spans for place in range(start, end)}
        assert covered >= {place for place, letter in enumerate(text) if not letter.isspace()}
    assert all(word_count(text[start:end]) <= SHORT_WORDS for start, end in spans_of(text))


def test_a_quotation_stays_with_the_objection_to_it():
    objection = '"Women cannot drive. They never could." That is sexist nonsense.'
    text = among(objection, 4)
    assert objection in [text[start:end] for start, end in spans_of(text)]


@pytest.mark.parametrize(
    ("labels", "yes"),
    [(("no", "yes"), 1), (("hateful", "not hateful"), 0), (("a", "b"), 1), (("a", "b", "c"), None)],
)
def test_yes_is_found_in_either_order(labels, yes):
    task = Task("own", labels)
    assert yes_class(task, [task]) == yes
