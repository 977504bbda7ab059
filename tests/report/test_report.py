import os
import re
import shutil
from html import unescape

import pytest

from exist_ensemble import ExistError, evaluate
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.inference.files import predict_file
from exist_ensemble.inference.predictor import Predictor, Resources
from exist_ensemble.markup import DASH, latex_table, markdown_table
from exist_ensemble.report import behaviour
from exist_ensemble.report.annotators import annotators
from exist_ensemble.report.mistakes import mistakes, over_represented
from exist_ensemble.report.page import write_report
from exist_ensemble.report.scores import scores as scores_section
from exist_ensemble.run.manifest import read_manifest
from tests.conftest import run_process
from tests.tiny import annotated_tweets, keyword_rows, write_json, write_rows

MARKUP = "<script>document.title='run'</script><img src=x>"


@pytest.fixture(scope="module", autouse=True)
def _few_resamples():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("exist_ensemble.scoring.bootstrap.RESAMPLES", 40)
        yield


@pytest.fixture(scope="module")
def gold(tmp_path_factory):
    """Four sexist posts are labelled harmless, and two harmless ones sexist."""
    rows = keyword_rows(50, seed=1)
    for row in rows[10:14]:
        row[2], row[4:] = "gab", [f"{row[4]} <b>", "non-sexist", "non-sexist"]
    rows[0][4:] = [f"zero zero zero {MARKUP}", "sexist", "objectification"]
    rows[1][5:] = ["sexist", "objectification"]
    return write_rows(tmp_path_factory.mktemp("gold") / "gold.tsv", rows)


@pytest.fixture(scope="module")
def page(run, gold):
    return write_report(run, [gold], gold.with_name("report.html"), ReadOptions())[0]


def table(page, name):
    lines = (page.with_name("report-files") / f"{name}.md").read_text().splitlines()[4:]
    return {cells[0]: cells[1:] for cells in (line[2:-2].split(" | ") for line in lines)}


def test_its_figures_are_those_of_evaluate(page, run, gold, tmp_path):
    scores = evaluate(*predict_file(gold, run, tmp_path / "a.csv", None), gold, breakdown=True)
    shown = table(page, "task1-scores")
    assert shown["All"][1].startswith(f"{scores['task1']['accuracy']:.3f} (")
    assert shown["Language: es"][1].startswith(
        f"{scores['task1']['by_language']['es']['accuracy']:.3f}"
    )
    assert shown["Source: gab"][0] == "4"
    wrong = {task: round(100 * (1 - scores[task]["accuracy"])) for task in scores}
    alarms, misses, own = (int(cells[0]) for cells in table(page, "task2-error-sources").values())
    assert (alarms + misses, alarms + misses + own) == (wrong["task1"], wrong["task2"])
    assert table(page, "task1-thresholds").keys() == {f"0.{n}" for n in range(1, 10)}


def test_posts_stay_text_behind_a_warning_and_out_of_the_files(page):
    html = page.read_text()
    assert not re.search("<script|<b>|https?:", html)
    assert "zero zero" not in re.sub(
        "<details><summary><strong>Content warning.*?</details>", "", html, flags=re.S
    )
    assert "&lt;b&gt;" in html
    files = {path.name: path.read_bytes() for path in page.with_name("report-files").iterdir()}
    assert not any(b"zero zero" in content for content in files.values())
    for name in ("confusion", "reliability", "thresholds", "agreement-en", "ensemble-size"):
        assert files[f"task1-{name}.pdf"].startswith(b"%PDF")


def test_a_multi_label_task_has_its_own_figures(later_run, tweets, tmp_path):
    page, files = write_report(later_run, [tweets], tmp_path / "report.html", ReadOptions())
    assert table(page, "task3-scores")["2 labels"][0] == "40"
    assert {"task3-co-occurrence.pdf", "task3-f1-by-frequency.pdf"} <= {
        p.name for p in files.iterdir()
    }


def test_a_post_that_the_hard_gold_drops_has_no_number_of_labels(later_run, tmp_path, monkeypatch):
    monkeypatch.setattr("exist_ensemble.report.page._SECTIONS", {"": scores_section})
    tweets = annotated_tweets(20)
    harmless = [tweet for tweet in tweets.values() if "YES" not in tweet["labels_task1"]]
    for task, answer in enumerate(("YES", "DIRECT", ["OBJECTIFICATION"]), start=1):
        harmless[0][f"labels_task{task}"][:3] = [answer] * 3
    gold = write_json(tmp_path / "EXIST2024.json", tweets)
    page, _ = write_report(later_run, [gold], tmp_path / "report.html", ReadOptions())
    groups = table(page, "task3-scores")
    posts, *_, icm, icm_soft = groups["No labels"]
    assert (posts, icm, icm_soft) == (str(len(harmless) - 1), DASH, DASH)
    assert groups["All"][:2] == ["39", "1"]
    for kind in ("Language", "words", "label"):
        assert sum(int(cells[0]) for name, cells in groups.items() if kind in name) == 39
    assert sum(int(cells[0]) for cells in table(page, "task2-classes").values()) == 40
    results = table(page, "task1-results")
    assert results["Best published (another set: 2025 test tweets)"][2] == "0.677"
    assert "| ICM | ICM Norm |" in (tmp_path / "report-files/task1-results.md").read_text()


def test_a_score_stands_beside_the_baseline_and_the_published_ones(page, gold):
    labels = [line.split("\t")[-1] for line in gold.read_text().splitlines()[1:]]
    share, results = labels.count("non-sexist") / len(labels), table(page, "task2-results")
    f1 = 2 * share / (1 + share) / 6
    assert results["Majority class (non-sexist)"] == [f"{share:.3f}", f"{f1:.3f}"]
    assert results["AI-UPV, the winner (2021 test set)"] == [DASH, "0.579"]


def test_an_absent_class_is_a_dash_and_words_stay_in_their_language(counted, tmp_path, monkeypatch):
    """The run flags a post with `alpha`. It errs only in Spanish, where every post has `que`."""
    monkeypatch.setattr("exist_ensemble.report.page.behaviour", lambda _: ())
    monkeypatch.setattr("exist_ensemble.report.page._SECTIONS", {"": scores_section, "M": mistakes})
    posts = [("es", "que alpha raro")] * 9 + [("es", "que zero bien")] * 9
    posts += [("en", "the zero one")] * 40
    rows = [[f"post-{n}", *post, "non-sexist"] for n, post in enumerate(posts)]
    gold = write_rows(tmp_path / "gold.tsv", rows, ["id", "language", "text", "task1"])
    page, _ = write_report(counted(), [gold], tmp_path / "report.html", ReadOptions())
    assert table(page, "task1-classes")["sexist"] == ["0", "0.000", DASH, DASH]
    html = page.read_text()
    assert "<td>post-0</td>" in html
    words = re.search('<table class="false-positives-es">.*?</table>', html, re.S)[0]
    assert re.findall('scope="row">(.*?)<', words) == ["alpha", "raro"]


def test_agreement_with_each_group_of_annotators(later_run, tmp_path, monkeypatch):
    monkeypatch.setattr("exist_ensemble.report.page._SECTIONS", {"": annotators})
    traits = {"gender_annotators": [*"FFFMMM"], "countries_annotators": ["Peru"] * 6}
    tweets = {id_: each | traits for id_, each in annotated_tweets(20).items()}
    gold = write_json(tmp_path / "EXIST2024.json", tweets)
    page, _ = write_report(later_run, [gold], tmp_path / "report.html", ReadOptions())
    shown = {k: [c.split(" (")[0] for c in v] for k, v in table(page, "task1-annotators").items()}
    # Half of the posts are sexist, and on those the last man alone says NO.
    assert shown == {
        "Gender: F": ["40", "50.0%", "50.0%", "1.000", "0.167"],
        "Gender: M": ["40", "33.3%", "50.0%", "0.833", "-0.167"],
        "Country: Peru": ["40", "41.7%", "50.0%", "0.917", ""],
    }


def test_a_report_names_its_rows_and_leaves_nothing_stale(counted, gold, tmp_path, monkeypatch):
    monkeypatch.setattr("exist_ensemble.report.page.behaviour", lambda _: ())
    monkeypatch.setattr("exist_ensemble.report.page._SECTIONS", {})
    run, out, reading = counted(), tmp_path / "a.html", ReadOptions(where={"language": ["en"]})
    (folder := tmp_path / "a-files").mkdir()
    (folder / "stale.tex").write_text("edited")
    with pytest.raises(ExistError, match=r"stale\.tex would be lost"):
        write_report(run, [gold], out, reading)
    write_report(run, [gold], out, reading, overwrite=True)
    assert "only the rows whose language is en." in out.read_text()
    assert not (folder / "stale.tex").exists()


def test_over_represented_words():
    ours, theirs = ["The odd one", "the ODD two", "the odd, odd", "the"], ["the", "the one"] * 5
    assert over_represented(ours, theirs) == [("odd", 0.75, 0)]


def test_labels_stay_text_in_latex_and_markdown():
    grid = [["a"], [r"\input{x} 5% & a|b <i>"]]
    assert r"\textbackslash{}input\{x\} 5\% \& a\textbar{}b \textless{}i" in latex_table("", grid)
    assert r"| \\input{x} 5% \& a\|b \<i\> |" in markdown_table("", grid)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_phones_browser_it_fits_and_runs_nothing(page, tmp_path):
    frame = tmp_path / "frame.html"
    frame.write_text(
        f'<iframe src="{page.as_uri()}" width="375" onload="'
        "const page = contentDocument, root = page.documentElement;"
        "page.querySelectorAll('details').forEach(each => each.open = true);"
        "const table = page.querySelector('.scroll');"
        "document.title = [page.title, root.scrollWidth <= root.clientWidth,"
        "table.scrollWidth <= table.clientWidth,"
        "[...page.images].every(image => image.naturalWidth > 0)].join('|')"
        '"></iframe>'
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # which Chromium needs to start as root
    flags += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    dom = run_process("chromium", *flags, "--dump-dom", frame.as_uri()).stdout
    assert unescape(re.search("<title>(.*)</title>", dom)[1]).endswith(": report|true|true|true")


def test_the_behavioural_tests_count_each_kind_of_post(counted, tmp_path, monkeypatch):
    """The run flags every post that lacks `zero`, which a misspelling hides."""
    rows = [
        [n, "en", kind, "alpha" if n < flagged else "zero"]
        for kind, flagged in {"explicit": 3, "negation": 1, "neutral": 2, "positive": 0}.items()
        for n in range(4)
    ]
    file = write_rows(tmp_path / "a.tsv", rows, ["family", "language", "kind", "text"])
    monkeypatch.setattr(behaviour, "BEHAVIOUR_FILE", file)
    shares = behaviour.flagged_shares(Predictor(run := counted(), read_manifest(run), Resources()))
    assert {name: share["value"] for name, share in shares["en"].items()} == {
        "Plain sexism": 0.75,
        "The same, misspelt": 1,
        "Negated sexism": 0.25,
        "A neutral or positive mention of women": 0.25,
    }


def test_the_page_has_the_behavioural_tests_in_both_languages(page):
    is_sexist, english, spanish = table(page, "behaviour-flagged")["Negated sexism"]
    assert is_sexist == "No"
    assert all(re.fullmatch(r"\d+% \(\d+% to \d+%\)", cell) for cell in (english, spanish))
