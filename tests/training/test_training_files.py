"""Training files as people label them."""

import json

from exist_ensemble import evaluate, load
from tests import counting
from tests.tiny import keyword_rows, write_rows

ONLY_TASK1 = {"tasks.task2": None}


def english():
    keys = ("text", "task1", "task2")
    return [dict(zip(keys, row[4:], strict=True)) for row in keyword_rows(120, ["en"])]


def learned():
    """How many rows the last member had."""
    split = counting.calls["fit"][-1]
    return len(split.training) + len(split.validation)


def test_a_few_rows_that_seem_spanish_do_not_stop_an_english_file(counted):
    rows = [*english(), {"text": "hola amiga alpha", "task1": "sexist"}]
    [prediction] = load(counted(ONLY_TASK1, rows)).predict("hola alpha")
    assert (prediction.language, learned()) == ("en", 121)


def test_a_row_teaches_the_tasks_that_it_has_labels_for(counted):
    rows = english()
    for row in rows[:30]:
        row["task2"] = ""
    for row in rows[30:40]:
        row["task1"] = "" if row["task1"] == "sexist" else row["task1"]
    counted(ONLY_TASK1, rows)
    assert learned() == sum(bool(row["task1"]) for row in rows) < 120
    counted(file=rows, overwrite=True)
    assert learned() == 120 - sum(row["task1"] == "sexist" for row in rows[:30])


def test_options_describe_a_file_for_training_and_for_scoring(counted, command, tmp_path):
    codes = {"sexist": "Hateful", "non-sexist": 0}
    file = tmp_path / "bare.csv"
    write_rows(
        file, (rows := [[row["text"], codes[row["task1"]]] for row in english()])[1:], rows[0]
    )
    run, recipe = tmp_path / "run", counted().with_name("recipe.yaml")
    reading = ["--no-header", "--column=text=1"]
    labelled = [*reading, "--column=task1=2", "--label=task1.hateful=sexist"]
    command("train", file, "--run", run, "--recipe", recipe, "--set=tasks.task2=null", *labelled)
    assert learned() == 120
    command("predict", file, "--run", run, "--out", out := tmp_path / "a.csv", *reading)
    _, scores, _ = command("evaluate", out, "--gold", file, "--json", *labelled)
    assert json.loads(scores)["task1"]["accuracy"] == 1


def test_rows_that_prodigy_rejected_are_not_learned(counted):
    rows = [{"text": r["text"], "label": r["task1"], "answer": "accept"} for r in english()]
    rows += [{"text": "the alpha", "label": "non-sexist", "answer": "reject"}] * 200
    run = counted(ONLY_TASK1 | {"columns.task1": "label"}, rows)
    assert learned() == 120
    scores = evaluate(load(run).predict(rows), rows, columns={"task1": "label"}, breakdown=True)
    assert (scores["task1"]["rows"], scores["task1"]["accuracy"]) == (120, 1)
