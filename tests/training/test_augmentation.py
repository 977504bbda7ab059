from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble import ExistError
from exist_ensemble.data.text.noise import CHANGES, with_noise
from tests import counting
from tests.tiny import keyword_rows, write_rows


@given(st.sampled_from([*CHANGES]), st.integers(0, 999))
def test_noise_spares_mentions_links_escapes_and_short_words(kind, seed):
    spared = ["@someone", "https://example.org/path", "&quot;", "not"]
    noisy = with_noise(f"{' '.join(spared)} a nobles", [kind], 9, Random(seed))
    assert noisy.split()[:4] == spared
    assert not noisy.endswith(" a nobles")
    if kind == "spacing":
        assert noisy.translate(dict.fromkeys(b" .-")).endswith("anobles")


@pytest.mark.parametrize("holdout", ["own", "common", 3])
def test_copies_have_their_originals_labels_and_follow_training_rows_alone(
    counted, tmp_path, holdout
):
    rows = [[*row[:4], f"{row[4]} {n}", *row[5:]] for n, row in enumerate(keyword_rows(50))]
    file = write_rows(tmp_path / "numbered.tsv", rows)
    counted({"holdout": holdout, "augmentation": {"copies": 2, "kinds": ["spacing"]}}, file)
    [data] = counting.calls["prepare"]
    for split in counting.calls["fit"]:
        copies = {n: int(data.texts[n].split()[-1]) for n in split.training if n >= 100}
        assert len(copies) > 1.8 * (len(split.training) - len(copies))
        assert all(split.training[copy] == split.training[own] for copy, own in copies.items())
        assert all(data.texts[copy] != data.texts[own] for copy, own in copies.items())
        assert max([*split.validation, *split.held_out]) < 100


def test_validation_files_are_held_out_with_their_copies(counted, tmp_path):
    dev = [*keyword_rows(10, seed=5)[:19], keyword_rows(200)[19]]
    overrides = {"extra.validation": write_rows(tmp_path / "dev.tsv", dev)}
    counted(overrides)
    [data], [split] = counting.calls["prepare"], counting.calls["fit"]
    assert [data.texts[row] for row in split.held_out] == [row[4] for row in dev]
    assert len(split.training) == 399
    with pytest.raises(ExistError, match="Set holdout to common"):
        counted(overrides | {"holdout": 3})
    write_rows(tmp_path / "dev.tsv", dev[1:])
    with pytest.raises(ExistError, match="differs in 'the training data'"):
        counted(overrides)
