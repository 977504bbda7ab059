"""Ordinary steps that feed `estimate` the wrong labels: each gets a valid interval or a refusal."""

import numpy as np
import pandas as pd
import pytest

from tests.shares.conftest import HEADER, at_random, covers
from tests.tiny import write_rows


def test_a_sample_of_one_forum_speaks_only_for_it(command, estimated, refusal, posts, sheet):
    gold = sheet("--size", 150, "--where", "forum=big")
    assert "add --where forum=big" in refusal("estimate", posts.path, "--gold", gold)
    options = ("--gold", gold, "--where", "Forum=big", "--out", page := gold.with_suffix(".html"))
    [whole] = estimated(posts.path, *options)
    assert covers(whole, posts.truth[posts.forums == "big"].mean())
    assert f"from {whole['posts']:,} posts where forum is big" in page.read_text()


def test_posts_added_later_need_a_sample_of_their_own(estimated, refusal, posts, sheet, tmp_path):
    rows = sorted(posts.rows, key=lambda row: row[-1])
    first, later = (
        write_rows(tmp_path / f"{n}.csv", r, HEADER) for n, r in enumerate([rows[:700], rows])
    )
    gold = ("--gold", sheet("--size", 100, answers=first))
    assert "says nothing about 1,300 others" in refusal("estimate", later, *gold)
    more = sheet("--size", 200, "--without", gold[1], answers=later, name="more.xlsx")
    [whole] = estimated(later, *gold, "--gold", more)
    assert covers(whole, posts.truth.mean())


def test_row_numbers_that_have_moved_are_refused(estimated, refusal, posts, sheet, tmp_path):
    def numbered(name, rows):
        return write_rows(tmp_path / name, [[n, *r[1:]] for n, r in enumerate(rows, 1)], HEADER)

    answers = numbered("a.csv", posts.rows)
    gold = sheet(
        "--size", 99, answers=answers, label=lambda n: {"sexist": posts.label(f"p{int(n) - 1}")}
    )
    assert estimated(answers, "--gold", gold)[0]["labelled"] == 99
    moved = numbered("b.csv", posts.rows[::-1])
    assert "the rows have moved" in refusal("estimate", moved, "--gold", gold)
    pd.read_csv(moved).drop(columns="text").to_csv(moved, index=False)
    assert "row numbers for ids and no texts" in refusal("estimate", moved, "--gold", gold)


def test_posts_with_their_own_ids_may_be_sorted(estimated, posts, sheet, tmp_path):
    gold, moved = sheet("--size", 99), write_rows(tmp_path / "b.csv", posts.rows[::-1], HEADER)
    assert estimated(moved, "--gold", gold) == estimated(posts.path, "--gold", gold)


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_run_that_learnt_the_sample_is_not_taken_on_trust(
    estimated, refusal, posts, sheet, tmp_path, is_marked
):
    gold, frame = sheet("--size", 300), pd.read_csv(posts.path)
    learnt = frame["id"].isin(pd.read_excel(gold)["id"])
    scores = np.where(learnt, 0.001 + 0.998 * posts.truth, posts.scores)
    frame[["sexist_scores.no", "sexist_scores.yes"]] = np.c_[1 - scores, scores]
    frame["sexist"] = np.where(scores > 0.5, "yes", "no")
    if is_marked:
        frame.insert(9, "learnt", learnt)
        frame.insert(9, "unanswered", "")
    frame.to_csv(answers := tmp_path / "again.csv", index=False)
    if is_marked:
        [whole] = estimated(answers, "--gold", gold, "--out", page := tmp_path / "page.html")
        assert whole["estimate"] == pytest.approx(posts.truth[learnt].mean(), abs=1e-6)
        assert "from the labels alone" in page.read_text()
        assert "Precision" not in page.read_text()
    else:
        assert "when the run has learnt them" in refusal("estimate", answers, "--gold", gold)


def test_a_blank_is_not_a_no(refusal, posts, sheet):
    gold = sheet("--size", 200, label=lambda id_: {"sexist": {"yes": "yes"}.get(posts.label(id_))})
    assert "A blank is not taken" in refusal("estimate", posts.path, "--gold", gold)


@pytest.mark.parametrize(
    ("chosen", "sign"),
    [
        (lambda posts: at_random(150, np.flatnonzero(posts.scores > 0.5)), "the model's scores"),
        (lambda posts: np.abs(posts.scores - 0.5).argsort()[:100], "the model's scores"),
        (lambda _: range(150), "their place in the file"),
        (lambda _: [n for n in at_random(900) if n % 90 < 20], "the column 'posted'"),
        (lambda posts: at_random(200, np.flatnonzero(posts.forums == "big")), "the column 'forum'"),
    ],
)
def test_labels_that_are_not_a_random_sample_are_refused(refusal, posts, tmp_path, chosen, sign):
    gold = posts.gold(tmp_path / "gold.csv", chosen(posts))
    assert f"differ from the rest in {sign}" in refusal("estimate", posts.path, "--gold", gold)


def test_as_many_from_each_group_are_weighted(estimated, posts, tmp_path):
    own = [at_random(80, np.flatnonzero(posts.forums == name)) for name in {*posts.forums}]
    gold = posts.gold(tmp_path / "gold.csv", np.concatenate(own))
    assert covers(estimated(posts.path, "--gold", gold, "--by", "forum")[0], posts.truth.mean())


def test_the_models_own_answers_are_no_gold(refusal, posts, sheet, tmp_path):
    assert "is the file of answers" in refusal("estimate", posts.path, "--gold", posts.path)
    for columns in (HEADER, ["id", "sexist"]):
        pd.read_csv(posts.path)[columns].to_csv(copy := tmp_path / "copy.csv", index=False)
        assert "a copy of the answers" in refusal("estimate", posts.path, "--gold", copy)
    training = sheet("--size", 50, "--for", "training")
    assert "chosen for training" in refusal("estimate", posts.path, "--gold", training)


def test_shards_are_read_from_a_uri_but_not_before_their_job_ends(
    estimated, refusal, posts, tmp_path
):
    frame = pd.read_csv(posts.path)
    for number in range(2):
        frame[number::2].to_parquet(tmp_path / f"part-{number}.parquet")
    names = [f"{top}{end}" for top in (tmp_path, tmp_path.as_uri()) for end in ("", "/*.parquet")]
    assert [estimated(name)[0]["posts"] for name in names] == [2000] * 4
    (tmp_path / "_UNFINISHED").touch()
    assert all("only some of its answers" in refusal("estimate", name) for name in names)


def test_unanswered_posts_are_counted_and_named(estimated, posts, sheet, tmp_path):
    frame = pd.read_csv(posts.path)
    frame.insert(9, "unanswered", ["removed", "no text", "", ""] * 500)
    frame.loc[frame["unanswered"] != "", HEADER[2:9]] = None
    frame.to_csv(answers := tmp_path / "a.csv", index=False)
    gold, page = sheet("--size", 200, answers=answers), tmp_path / "page.html"
    [whole] = estimated(answers, "--gold", gold, "--out", page)
    assert [whole[key] for key in ("posts", "unanswered", "labelled")] == [1000, 1000, 200]
    assert "2,000 posts have no answer (removed: 500, no text: 500)" in page.read_text()
