import csv
import re
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from tests.shares.conftest import FORUMS, HEADER, at_random, covers, fill
from tests.test_docs import commands
from tests.tiny import write_rows

ROOT = Path(__file__).parents[2]


def test_without_gold_it_counts_and_says_that_this_is_no_estimate(command, estimated, posts):
    [whole] = estimated(posts.path)
    assert whole == {
        **{"task": "sexist", "label": "yes", "posts": 2000, "unanswered": 0, "labelled": 0},
        **dict.fromkeys(["group", "period", "estimate", "low", "high", "labels_needed"]),
        "flagged": (posts.scores > 0.5).mean(),
    }
    assert "is not the share of sexist posts" in command("estimate", posts.path)[2]


def test_it_is_the_regression_estimate_and_mends_the_count(estimated, posts, tmp_path):
    [whole] = estimated(posts.path, "--gold", posts.gold(tmp_path / "gold.csv", at_random(300)))
    line = np.polyfit(posts.scores[at_random(300)], posts.truth[at_random(300)], 1)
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
    gold = posts.gold(tmp_path / "gold.csv", at_random(100, np.flatnonzero(posts.forums != "tiny")))
    groups = {i["group"]: i for i in estimated(posts.path, "--gold", gold, "--by", "forum")}
    assert groups["calm"]["low"] == 0
    assert groups["calm"]["high"] > 0.2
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


def test_labels_are_read_as_people_type_them(estimated, posts, tmp_path):
    typed = {
        "yes": ["Yes ", "Y", "1", "sí", "SEXIST"],
        "no": ["NO", "n", "0", "not sexist", "false"],
    }
    lines = [f"{typed[posts.label(f'p{n}')][n % 5]};p{n}" for n in at_random(200)]
    untidy = tmp_path / "typed.csv"
    untidy.write_text("\r\n".join(["Mi muestra", "Sexist;ID", *lines, ";", ""]), "cp1252")
    clean = posts.gold(tmp_path / "gold.csv", at_random(200))
    assert estimated(posts.path, "--gold", untidy) == estimated(posts.path, "--gold", clean)


def test_where_narrows_the_sample_too(estimated, posts, tmp_path):
    gold = ("--gold", posts.gold(tmp_path / "gold.csv", at_random(300)))
    [alone] = estimated(posts.path, *gold, "--where", "forum=hostile")
    is_hostile = posts.forums == "hostile"
    assert (alone["posts"], alone["labelled"]) == (
        is_hostile.sum(),
        is_hostile[at_random(300)].sum(),
    )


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
        (["--every", "week"], "add --time COLUMN"),
        (["--time", "forum"], "line 2: 'big' is not a time"),
        (["--by", "subreddit"], "--keep-columns"),
        (["--width", 5], "between 0 and 1"),
        (["--out", "page.pdf"], "ends in '.html'"),
        (["--by", "forum", "--compare", "big", "calm"], "add --gold FILE"),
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
    monkeypatch.setattr("exist_ensemble.shares.tally._CHUNK_ROWS", 50)
    monkeypatch.setattr("exist_ensemble.answers.reading._FIRST_ROWS", 10)
    monkeypatch.setattr("exist_ensemble.reading._SAMPLE_BYTES", 4096)
    peaks = []
    for rows in (posts.rows[:200], posts.rows[:600], posts.rows):
        answers = write_rows(tmp_path / "answers.csv", rows, HEADER)
        tracemalloc.start()
        assert estimated(answers, "--by", "forum")[0]["posts"] == len(rows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 100_000


def test_the_page_stands_alone_and_groups_stay_text(command, posts, tmp_path):
    names = {"big": "<script>alert(1)</script>", "calm": "=1+1"}
    rows = [[*row[:-2], names.get(row[-2], ""), row[-1]] for row in posts.rows]
    answers = write_rows(tmp_path / "answers.csv", rows, HEADER)
    options = ("--by", "forum", "--time", "posted", "--out", out := tmp_path / "page.html")
    command("estimate", answers, *options)
    assert "is not the share of sexist posts" in out.read_text()
    command("estimate", answers, *options, "--gold", posts.gold(tmp_path / "g.csv", at_random(300)))
    assert not re.search("<script|src=|href=|post number", page := out.read_text())
    assert all(words in page for words in ("&lt;script&gt;", "(blank)", "Prejudiced talk", "PPI++"))
    with (tmp_path / "page-files/shares.csv").open() as file:
        keys = [(row["label"], row["group"], row["period"]) for row in csv.DictReader(file)]
    assert len({*keys}) == len(keys)
    assert {("yes", group, "") for group in ("", "'=1+1", "(blank)")} <= {*keys}
    assert "How labelled posts were chosen is not recorded" in page
    assert "drawn at random" not in page
    files = {path.name for path in (tmp_path / "page-files").iterdir()}
    assert {f"{n}-sexist.{end}" for n in ("groups", "periods") for end in ("tex", "pdf")} <= files
    flagged, truth = posts.scores[at_random(300)] > 0.5, posts.truth[at_random(300)]
    with (tmp_path / "page-files/model.csv").open() as file:
        measured = {row["measure"]: float(row["estimate"]) for row in csv.DictReader(file)}
    expected = {"precision": truth[flagged].mean(), "recall": flagged[truth].mean()}
    assert measured == pytest.approx(expected, abs=1e-6)


def test_every_labelled_group_is_ranked_and_no_interval_is_cut(command, posts, tmp_path):
    """The most sexist of forty groups is the smallest, and one group and month have no label."""
    numbers = at_random(400)
    small = {*numbers[posts.truth[numbers]][:4]}
    unlabelled = {*sorted({*range(2000)} - {*numbers})[:5]}
    rows = [[*row[:-2], f"g{n % 38}", row[-1]] for n, row in enumerate(posts.rows)]
    for n in small | unlabelled:
        rows[n][-2:] = ["small", rows[n][-1]] if n in small else ["unlabelled", "2024-04-01"]
    answers, out = write_rows(tmp_path / "a.csv", rows, HEADER), tmp_path / "page.html"
    options = ("--by", "forum", "--time", "posted", "--out", out)
    printed = command(
        "estimate", answers, "--gold", posts.gold(tmp_path / "g.csv", numbers), *options
    )[1]
    ranked, rest = (page := out.read_text()).split("so they are not ranked")
    names = re.findall(r'<th scope="row">(\w+)</th>', ranked)
    assert (names[0], len(names)) == ("small", 39)
    assert all(f" {name} " in printed for name in names)
    assert re.search(r"unlabelled</th>.*?unknown.*?marks a month with no labelled", rest, re.DOTALL)
    places = [float(each) for each in re.findall(r'\b(?:c?[xy]|[xy][12])="(-?[\d.]+)%"', page)]
    assert (min(places), max(places)) == (0, 100)


def test_one_missing_category_only_widens_the_categories(estimated, posts, sheet):
    def label(id_):
        is_sexist = posts.label(id_) == "yes"
        return {"sexist": posts.label(id_)} | ({"category": next(given)} if is_sexist else {})

    given = iter([None, *["threats"] * 300])
    gold = sheet("--size", 300, label=label)
    threats, talk = estimated(posts.path, "--gold", gold, "--task", "category")
    assert covers(threats, posts.truth.mean())
    assert (threats["labelled"], talk["estimate"]) == (299, pytest.approx(0, abs=0.002))


def test_a_difference_and_a_trend_are_added_as_items(estimated, posts, sheet):
    options = ("--by", "forum", "--by", "language", "--compare", "hostile", "big", "--trend")
    items = estimated(posts.path, "--gold", sheet("--size", 400), *options, "--time", "posted")
    groups = {item["group"]: item for item in items if not item["period"]}
    difference, trend = items[-2:]
    assert [item.get("kind") for item in items[-3:]] == [None, "difference", "trend"]
    first, second = (groups[f"{name}, en"]["estimate"] for name in ("hostile", "big"))
    assert difference["estimate"] == pytest.approx(first - second, abs=1e-5)
    first, second = (posts.truth[posts.forums == name].mean() for name in ("hostile", "big"))
    assert 0 < difference["low"] < first - second < difference["high"]
    months = [int(row[-1][5:7]) for row in posts.rows]
    assert covers(trend, np.polyfit(months, posts.truth, 1)[0])
    assert trend["high"] - trend["low"] < 0.08


def test_the_manuals_three_commands_make_a_page(command, monkeypatch, tmp_path):
    predict, sample, estimate, *_ = commands(ROOT / "docs/shares.md", "exist-ensemble")
    labels = dict(csv.reader((ROOT / "examples/forum-labels.csv").read_text().splitlines()[1:]))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)

    assert command(*predict)[0] == command(*sample)[0] == 0
    fill(tmp_path / "sample.xlsx", lambda id_: {"sexist": labels[id_]})
    assert command(*estimate)[0] == 0
    page = (tmp_path / "shares.html").read_text("utf-8")
    low, high = re.search(r"are sexist <small>\((.+?) to (.+?)\)", page).groups()
    assert float(low) < 100 * [*labels.values()].count("yes") / len(labels) < float(high)
    assert all(words in page for words in ("By forum", "gaming", "2024-06", "Categories", "Recall"))
