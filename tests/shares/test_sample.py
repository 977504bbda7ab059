import csv
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook

from exist_ensemble.shares.design import turns
from tests.shares.conftest import HEADER, fill
from tests.tiny import write_rows


@pytest.fixture
def drawn(command, posts, tmp_path):
    def call(*options, answers=posts.path, name="sample.csv"):
        status, _, err = command("sample", answers, "--out", tmp_path / name, *options)
        assert status == 0, err
        with (tmp_path / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return call


def numbers(rows):
    return [int(row["id"][1:]) for row in rows]


def test_the_workbook_has_texts_menus_and_instructions_but_no_answer(command, posts, tmp_path):
    command("sample", posts.path, "--size", 30, "--out", out := tmp_path / "sample.xlsx")
    book = load_workbook(out)
    header, *rows = book["Posts"].values
    assert header == ("id", "text", "sexist", "category", "language", "drawn")
    assert [row[1:5] for row in rows] == [
        (f"post number {row[0][1:]}", None, None, "en") for row in rows
    ]
    assert all(row[5].startswith('at random {"size":30,"posts":2000,') for row in rows)
    menus = {str(m.sqref): m.formula1 for m in book["Posts"].data_validations.dataValidation}
    assert menus == {"C2:C31": '"no,yes"', "D2:D31": '"none,threats,Prejudiced talk"'}
    assert "skip nothing" in str([*book["Instructions"].values])


def test_a_post_stays_text(command, drawn, posts, tmp_path):
    rows = [[*row[:-3], "=1+1\x07", *row[-2:]] for row in posts.rows[:3]]
    answers = write_rows(tmp_path / "answers.csv", rows, HEADER)
    command("sample", answers, "--size", 1, "--out", out := tmp_path / "sample.xlsx")
    cell = load_workbook(out)["Posts"]["B2"]
    assert (cell.value, cell.data_type) == ("=1+1 ", "s")
    assert [row["text"] for row in drawn("--size", 9, answers=answers)] == ["'=1+1\x07"] * 3


def test_a_draw_is_uniform_in_a_random_order_and_repeatable(drawn):
    own = numbers(drawn("--size", 600))
    assert len({*own}) == 600
    assert np.mean(own) == pytest.approx(1000, abs=60)
    assert abs(np.corrcoef(own, range(600))[0, 1]) < 0.12
    assert own == numbers(drawn("--size", 600)) != numbers(drawn("--size", 600, "--seed", 1))


def test_small_groups_get_more_than_their_share(drawn, posts):
    rows = drawn("--size", 100, "--by", "forum")
    roots = {name: count**0.5 for name, count in Counter(posts.forums).items()}
    wanted = {name: 100 * root / sum(roots.values()) for name, root in roots.items()}
    assert dict(Counter(posts.forums[numbers(rows)])) == pytest.approx(wanted, abs=1.5)
    assert len({*posts.forums[numbers(rows[:4])]}) == 4
    assert rows[0]["drawn"].startswith("at random within each forum")


@given(st.lists(st.integers(1, 50), min_size=1, max_size=6), st.integers(1, 99), st.integers(1, 99))
def test_two_draws_are_allotted_as_one(sizes, first, second):
    posts = np.array(sizes)
    start = turns(posts, 0 * posts, first)
    rest = turns(posts, np.bincount(start, minlength=len(posts)), second)
    assert [*start, *rest] == [*(whole := turns(posts, 0 * posts, first + second))]
    assert len(whole) == min(first + second, posts.sum())
    assert (np.bincount(whole, minlength=len(posts)) <= posts).all()


@pytest.mark.parametrize("purpose", ["estimate", "training"])
def test_a_second_sample_leaves_out_the_first(drawn, tmp_path, purpose):
    first = drawn("--size", 200, "--for", purpose, name="first.csv")
    second = drawn("--size", 200, "--for", purpose, "--without", tmp_path / "first.csv")
    assert len({*numbers(first + second)}) == 400


@pytest.mark.parametrize("purpose", ["estimate", "training"])
def test_labels_are_never_overwritten(command, refusal, posts, tmp_path, purpose):
    out = tmp_path / "sample.xlsx"
    arguments = ("sample", posts.path, "--size", 5, "--for", purpose, "--out", out)
    assert command(*arguments)[0] == command(*arguments)[0] == 0
    before = fill(out, lambda _: {"sexist": "no"}, 1).read_bytes()
    assert "would be lost" in refusal(*arguments)
    assert "would be lost" in refusal(*arguments[:-1], posts.path, "--overwrite")
    assert out.read_bytes() == before


def test_the_two_purposes_draw_apart(drawn):
    first, second = (drawn("--size", 150, "--for", each) for each in ("estimate", "training"))
    assert len({*numbers(first)} & {*numbers(second)}) < 25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--size", 0], "size should be from 1"),
        (["--size", 9, "--by", "forun"], "Did you mean 'Forum'?"),
        (["--size", 9, "--by", "id"], "more groups than the 9 posts"),
        (["--size", 9, "--task", "hate"], "no answers to the task 'hate'"),
        (["--size", 9, "--column", "text="], "predict with --keep-columns"),
    ],
)
def test_a_mistake_is_named(refusal, posts, tmp_path, options, message):
    assert message in refusal("sample", posts.path, "--out", tmp_path / "s.xlsx", *options)
