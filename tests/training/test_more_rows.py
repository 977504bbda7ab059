"""Translated copies and the refit, and the side of the split that each row is on."""

import pytest

from exist_ensemble import ExistError, load
from tests import counting
from tests.conftest import contents
from tests.tiny import keyword_rows, write_rows

ENGLISH = {"members.english": {"backbone": "counting", "languages": "en"}}
OTHER = {"en": "es", "es": "en"}


@pytest.fixture
def rows():
    return [[*row[:4], f"{row[4]} n{row[1]}", *row[5:]] for row in keyword_rows(200)]


@pytest.fixture
def translated(counted, rows, tmp_path):
    """Each text ends in its original's id, and a translation's begins with `translated`."""
    copies = [[*row[:3], OTHER[row[3]], f"translated {row[4]}", "", ""] for row in rows]
    file = write_rows(tmp_path / "train.tsv", rows)
    settings = {"extra.translations": str(write_rows(tmp_path / "other.tsv", copies[::-1]))}
    return lambda more, **options: counted(settings | more, file, **options)


def fits():
    """Each fit's split and texts."""
    texts = {n: text for data in counting.calls["prepare"] for n, text in data.texts.items()}
    return counting.calls.pop("fit", []), texts


def originals(rows, texts):
    return {texts[row].split()[-1] for row in rows}


@pytest.mark.parametrize("holdout", ["own", "common", 3])
def test_a_translation_stays_on_its_originals_side(translated, holdout):
    translated(ENGLISH | {"holdout": holdout})
    splits, texts = fits()
    for split in splits:
        assert not originals(split.training, texts) & originals(split.held_out, texts)
        assert not any(texts[row].startswith("translated") for row in split.held_out)
    both, english = splits[0], splits[-1]
    assert len(both.training) == 2 * (400 - len(both.held_out))
    assert len(originals(english.training, texts)) > 200  # the Spanish posts too
    labels = {texts[row]: label for row, label in both.training.items()}
    assert all(labels[text.removeprefix("translated ")] == labels[text] for text in labels)


def test_an_untranslated_text_is_left_out(counted, rows, tmp_path):
    file = write_rows(tmp_path / "train.tsv", rows)
    counted({"extra.translations": str(file)}, file)
    [split], _ = fits()
    assert len(split.training) + len(split.validation) == len(rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [("text\nhola\n", "needs the id of its original"), ("id,text\nx,hola\n", "none of the ids")],
)
def test_translations_need_their_originals_ids(counted, saved, content, message):
    with pytest.raises(ExistError, match=message):
        counted({"extra.translations": str(saved(content))})


def test_a_refit_learns_every_row_and_copy_and_keeps_the_honest_scores(translated, tmp_path):
    noisy = {"augmentation.copies": 1}
    plain = translated(noisy, run=tmp_path / "plain")
    fits()
    refitted = translated(noisy | {"refit": True})
    (first, second), texts = fits()
    assert {*first.training} < {*second.training} == {*texts}
    assert contents(refitted, "**/validation.*") == contents(plain, "**/validation.*")
    assert contents(refitted, "**/weight.json") != contents(plain, "**/weight.json")


def test_refitting_a_finished_run_takes_one_fit(counted, tmp_path):
    at_once = counted({"refit": True}, run=tmp_path / "at-once")
    counted()
    fits()
    with pytest.raises(ExistError, match="differs in 'refit'"):
        counted({"refit": True})
    run = counted({"refit": True}, overwrite=True)
    assert [len(split.training) for split in fits()[0]] == [400]
    assert contents(run, "**/*.json") == contents(at_once, "**/*.json")
    assert load(run).predict("alpha")[0].labels["task1"] == "sexist"


def test_a_stopped_refit_does_not_repeat_the_first_fit(counted):
    def stop(split):
        if len(split.training) == 400:
            raise KeyboardInterrupt

    counting.hooks["fit"] = stop
    with pytest.raises(KeyboardInterrupt):
        counted({"refit": True})
    counting.hooks.clear()
    counted({"refit": True})
    assert [len(split.training) for split in fits()[0]] == [320, 400]


def test_folds_take_no_refit(counted):
    with pytest.raises(ExistError, match="every row is learned already"):
        counted({"refit": True, "holdout": 3})
