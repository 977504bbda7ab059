import csv
import re
import shlex
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from exist_ensemble.data.posts import SAMPLES
from tests.analysis.conftest import FORUMS, HEADER, fill
from tests.tiny import write_rows

ROOT = Path(__file__).parents[2]


@pytest.fixture
def sheet(command, posts, tmp_path):
    def call(*options, label=lambda id_: {"sexist": posts.label(id_)}, rows=None, name="s.xlsx"):
        assert command("sample", posts.path, "--out", tmp_path / name, *options)[0] == 0
        return fill(tmp_path / name, label, rows)

    return call


def covers(item, share):
    return item["low"] <= round(share, 6) <= item["high"]


def test_without_gold_it_counts_and_says_that_this_is_no_estimate(command, estimated, posts):
    [whole] = estimated(posts.path)
    assert whole == {
        **{"task": "sexist", "label": "yes", "posts": 2000, "labelled": 0},
        **dict.fromkeys(["group", "period", "estimate", "low", "high", "labels_needed"]),
        "flagged": (posts.scores > 0.5).mean(),
    }
    assert "is not the share of sexist posts" in command("estimate", posts.path)[1]
    assert "is not the share of sexist posts" in command("estimate", posts.path, "--json")[2]


def test_it_is_the_regression_estimate_and_mends_the_count(estimated, posts, tmp_path):
    [whole] = estimated(posts.path, "--gold", posts.gold(tmp_path / "gold.csv", range(300)))
    line = np.polyfit(posts.scores[:300], posts.truth[:300], 1)
    assert whole["estimate"] == pytest.approx(np.polyval(line, posts.scores.mean()), abs=1e-6)
    assert covers(whole, posts.truth.mean())
    assert whole["flagged"] > 2 * whole["high"]


def test_groups_and_periods_divide_the_posts(estimated, posts, sheet):
    items = estimated(
        posts.path, "--gold", sheet("--size", 300), "--by", "forum", "--time", "posted"
    )
    months = ["2024-01", "2024-02", "2024-03"]
    parts = [(None, None), *((g, None) for g in sorted(FORUMS)), *((None, m) for m in months)]
    assert [(item["group"], item["period"]) for item in items[:8]] == parts
    for own in (items[1:5], items[5:8], items[8:]):
        assert [sum(item[key] for item in own) for key in ("posts", "labelled")] == [2000, 300]
    for item in items[1:5]:
        assert covers(item, posts.truth[posts.forums == item["group"]].mean())


def test_few_labels_or_no_positive_one_give_wide_intervals(estimated, posts, tmp_path):
    calm = np.flatnonzero(posts.forums == "calm")[:5]
    numbers = [*calm, *np.flatnonzero(np.isin(posts.forums, ["big", "hostile"]))[:200]]
    gold = posts.gold(tmp_path / "gold.csv", numbers)
    groups = {
        item["group"]: item for item in estimated(posts.path, "--gold", gold, "--by", "forum")
    }
    assert groups["calm"]["low"] == 0
    assert groups["calm"]["high"] > 0.4
    assert [groups["tiny"][key] for key in ("labelled", "low", "high")] == [0, 0, 1]


@pytest.mark.parametrize("rows", [None, 200])
def test_a_stratified_sheet_is_weighted_even_half_finished(estimated, posts, sheet, rows):
    [whole] = estimated(posts.path, "--gold", sheet("--size", 400, "--by", "Forum", rows=rows))
    assert whole["labelled"] == (rows or 400)
    assert covers(whole, posts.truth.mean())
    assert whole["high"] - whole["low"] < 0.09


def test_a_stratum_without_labels_may_be_anything(estimated, posts, tmp_path):
    rows = [
        [f"p{n}", "no", "at random within each forum"]
        for n in np.flatnonzero(posts.forums == "big")
    ]
    [whole] = estimated(
        posts.path, "--gold", write_rows(tmp_path / "g.csv", rows, ["id", "sexist", "drawn"])
    )
    assert (whole["low"], whole["high"]) == (0, pytest.approx((posts.forums != "big").mean()))


def test_a_sample_that_is_not_random_is_noticed(
    command, estimated, refusal, posts, sheet, tmp_path
):
    training = sheet("--size", 50, "--for", "training")
    assert "chosen for training" in refusal("estimate", posts.path, "--gold", training)
    assert "is the file of answers" in refusal("estimate", posts.path, "--gold", posts.path)

    for order in (-posts.scores, np.abs(posts.scores - 0.5)):
        gold = posts.gold(tmp_path / "gold.csv", order.argsort()[:100])
        assert "do not look like a random" in command("estimate", posts.path, "--gold", gold)[2]
    gold = posts.gold(tmp_path / "gold.csv", range(100))
    assert not command("estimate", posts.path, "--gold", gold, "--by", "forum")[2]

    equal = np.concatenate([np.flatnonzero(posts.forums == name)[:100] for name in FORUMS])
    gold = posts.gold(tmp_path / "gold.csv", equal)
    assert covers(estimated(posts.path, "--gold", gold, "--by", "forum")[0], posts.truth.mean())


def test_labels_are_read_as_people_type_them(command, estimated, posts, tmp_path):
    typed = {
        "yes": ["Yes ", "Y", "1", "sí", "SEXIST"],
        "no": ["NO", "n", "0", "not sexist", "false"],
    }
    lines = [f"{typed[posts.label(f'p{n}')][n % 5]};p{n}" for n in range(200)]
    untidy = tmp_path / "typed.csv"
    untidy.write_text("\r\n".join(["Mi muestra", "Sexist;ID", ";p900", *lines, ";p901"]), "cp1252")
    clean = posts.gold(tmp_path / "gold.csv", range(200))
    assert estimated(posts.path, "--gold", untidy) == estimated(posts.path, "--gold", clean)
    assert "1 unlabelled among" in command("estimate", posts.path, "--gold", untidy)[2]


def test_where_narrows_the_sample_too(estimated, posts, tmp_path):
    gold = ("--gold", posts.gold(tmp_path / "gold.csv", range(300)))
    [alone] = estimated(posts.path, *gold, "--where", "forum=hostile")
    is_hostile = posts.forums == "hostile"
    assert (alone["posts"], alone["labelled"]) == (is_hostile.sum(), is_hostile[:300].sum())


def test_a_label_may_have_its_tasks_name(command, estimated, tmp_path):
    header = ["id", "text", "sexist", "sexist_scores.sexist", "sexist_scores.not sexist"]
    answers = write_rows(tmp_path / "a.csv", [[n, "a", "sexist", 0.6, 0.4] for n in "abcd"], header)
    command("sample", answers, "--size", 4, "--out", gold := tmp_path / "s.xlsx")
    [whole] = estimated(answers, "--gold", fill(gold, lambda id_: {"sexist": int(id_ == "a")}))
    assert (whole["label"], whole["estimate"]) == ("sexist", 0.25)


def test_two_samples_add_up(estimated, posts, sheet):
    first = sheet("--size", 100, name="first.xlsx")
    second = sheet("--size", 150, "--without", first)
    assert estimated(posts.path, "--gold", first, "--gold", second)[0]["labelled"] == 250


def test_categories_need_only_the_sexist_posts_labelled(estimated, refusal, posts, sheet):
    def label(id_):
        return {"category": "threats"} if posts.label(id_) == "yes" else {"sexist": "no"}

    gold = sheet("--size", 300, label=label)
    [whole] = estimated(posts.path, "--gold", gold)
    threats, talk = estimated(posts.path, "--gold", gold, "--task", "category")
    assert (whole["labelled"], threats["labelled"], talk["label"]) == (300, 300, "Prejudiced talk")
    assert (threats["estimate"], talk["low"]) == (pytest.approx(whole["estimate"], abs=1e-4), 0)
    gold = sheet("--size", 300, name="other.xlsx")
    assert "has no class" in refusal("estimate", posts.path, "--gold", gold, "--task", "category")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["p1", "maybe"]], "line 2: unknown sexist label 'maybe'"),
        ([["p1", "yes"], ["q2", "no"]], "not in"),
        ([["p1", "yes"], ["p1", "no"]], "has another label"),
        ([["p1", ""]], "no labels yet"),
    ],
)
def test_a_fault_in_the_gold_is_named(refusal, posts, tmp_path, rows, message):
    gold = write_rows(tmp_path / "gold.csv", rows, ["id", "sexist"])
    assert message in refusal("estimate", posts.path, "--gold", gold)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--every", "week"], "needs --time"),
        (["--time", "forum"], "line 2: 'big' is not a time"),
        (["--by", "subreddit"], "--keep-columns"),
        (["--width", 5], "between 0 and 1"),
        (["--out", "page.pdf"], "ends in .html"),
    ],
)
def test_a_mistaken_option_is_named(refusal, posts, options, message):
    assert message in refusal("estimate", posts.path, *options)


def test_every_table_that_predict_writes_gives_the_same(
    command, counted, estimated, test_file, tmp_path
):
    run, found = counted(), []
    for name in ("a.csv", "a.jsonl", "a.parquet", "a.xlsx", "labels.csv"):
        options = ["--labels-only"] * name.startswith("labels")
        command("predict", test_file, "--run", run, "--out", tmp_path / name, *options)
        found.append(estimated(tmp_path / name, "--gold", test_file, "--by", "language"))
    assert found == [found[0]] * 5
    assert [(item["label"], item["low"], item["high"]) for item in found[0]] == [
        ("sexist", 0.5, 0.5)
    ] * 3


def test_a_post_may_have_several_labels(estimated, tmp_path):
    header = ["id", "topics", "topics_scores.pay", "topics_scores.sport"]
    rows = [[n, "pay,sport" if n % 2 else "pay", 0.9, 0.8 * (n % 2)] for n in range(40)]
    answers = write_rows(tmp_path / "answers.csv", rows, header)
    gold = write_rows(tmp_path / "gold.csv", [[n, "Sport; pay"] for n in range(40)], header[:2])
    found = [(i["label"], i["flagged"], i["estimate"]) for i in estimated(answers, "--gold", gold)]
    assert found == [("pay", 1, 1), ("sport", 0.5, 1)]


def test_memory_does_not_grow_with_the_rows(estimated, monkeypatch, posts, tmp_path):
    monkeypatch.setattr("exist_ensemble.analysis.tally._CHUNK_ROWS", 50)
    monkeypatch.setattr("exist_ensemble.analysis.answers._FIRST_ROWS", 10)
    peaks = []
    for rows in (posts.rows[:200], posts.rows[:200], posts.rows):
        answers = write_rows(tmp_path / "answers.csv", rows, HEADER)
        tracemalloc.start()
        assert estimated(answers, "--by", "forum")[0]["posts"] == len(rows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 200_000  # the file's bytes are read in blocks


def test_the_page_stands_alone_and_groups_stay_text(command, posts, tmp_path):
    names = {"big": "<script>alert(1)</script>", "calm": "=1+1"}
    rows = [[*row[:-2], names.get(row[-2], ""), row[-1]] for row in posts.rows]
    answers = write_rows(tmp_path / "answers.csv", rows, HEADER)
    options = ("--by", "forum", "--time", "posted", "--out", out := tmp_path / "page.html")
    command("estimate", answers, *options)
    assert "is not the share of sexist posts" in out.read_text()
    command("estimate", answers, *options, "--gold", posts.gold(tmp_path / "g.csv", range(300)))
    assert not re.search("<script|src=|href=|post number", page := out.read_text())
    assert all(words in page for words in ("&lt;script&gt;", "(blank)", "Prejudiced talk", "PPI++"))
    assert "'=1+1" in (tmp_path / "page-files/shares.csv").read_text()
    flagged, truth = posts.scores[:300] > 0.5, posts.truth[:300]
    with (tmp_path / "page-files/model.csv").open() as file:
        measured = {row["measure"]: float(row["estimate"]) for row in csv.DictReader(file)}
    expected = {"precision": truth[flagged].mean(), "recall": flagged[truth].mean()}
    assert measured == pytest.approx(expected, abs=1e-6)


def test_the_manuals_three_commands_make_a_page(command, monkeypatch, tmp_path):
    """The labelling step is played by the bundled sample's own labels."""
    manual = (ROOT / "docs/shares.md").read_text("utf-8")
    lines = re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1].replace("\\\n", "").splitlines()
    words = (shlex.split(line, comments=True)[1:] for line in lines)
    predict, sample, estimate = filter(None, words)
    with (SAMPLES["ensemble"] / "train.tsv").open(encoding="utf-8", newline="") as file:
        labels = {
            f"p{row['id'][-3:]}": row["task1"] for row in csv.DictReader(file, delimiter="\t")
        }
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)

    assert command(*predict)[0] == command(*sample)[0] == 0
    fill(tmp_path / "sample.xlsx", lambda id_: {"sexist": labels[id_]})
    assert command(*estimate)[0] == 0
    page = (tmp_path / "shares.html").read_text("utf-8")
    low, high = re.search(r"are sexist <small>\((.+?) to (.+?)\)", page).groups()
    assert float(low) < 100 * [*labels.values()].count("sexist") / len(labels) < float(high)
    assert all(words in page for words in ("By forum", "gaming", "2024-06", "Categories", "Recall"))
