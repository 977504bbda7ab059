"""One run with tasks 1 and 2 and the multi-label task."""

import json
import shutil
from zipfile import ZipFile

import pytest
import yaml

from exist_ensemble import ExistError, load, train
from tests.conftest import ONE_MEMBER, contents
from tests.models.finegrained.conftest import PLAIN, TASK
from tests.tiny import HEADER, MARKERS, keyword_rows, write_rows

SEXIST, HARMLESS = "alpha the weather was nice alpha", "zero the weather was nice zero"
GATED = PLAIN | {f"{TASK}.gate": True}


@pytest.fixture(scope="module")
def whole(run, accounts, options, tmp_path_factory):
    copy = shutil.copytree(run, tmp_path_factory.mktemp("whole") / "run")
    return train(accounts, run=copy, recipe=options["recipe"], overrides=GATED)


def test_one_prediction_has_all_three_and_the_ensemble_is_untouched(run, whole):
    [before], [after] = (load(each).predict([SEXIST]) for each in (run, whole))
    assert after.labels == {**before.labels, "finegrained": ["Pay gap"]}
    assert contents(whole) == contents(run)


def test_the_gate_empties_the_answer_for_a_harmless_post(whole):
    [prediction] = load(whole).predict([HARMLESS])
    assert prediction.labels["finegrained"] == []
    assert max(prediction.scores["finegrained"].values()) <= prediction.scores["task1"]["sexist"]


def test_a_gate_needs_task_1(accounts, options, tmp_path):
    overrides = GATED | {"training.max_steps": 1}
    train(accounts, run=tmp_path, recipe=options["recipe"], overrides=overrides)
    with pytest.raises(ExistError, match="finegrained is applied after task1"):
        load(tmp_path)


def test_task_1_is_the_gate_without_being_asked(whole, tmp_path):
    manifest = shutil.copytree(whole, tmp_path / "copy") / "run.json"
    saved = manifest.read_text()
    assert saved.count('"gate": true') == 1
    manifest.write_text(saved.replace('"gate": true', '"gate": false'))
    texts = [SEXIST, HARMLESS]
    assert load(manifest.parent).predict(texts) == load(whole).predict(texts)


def test_english_members_leave_spanish_to_the_other_tasks(whole, caplog):
    [prediction] = load(whole).predict(["alpha el tiempo era bueno alpha"])
    assert (prediction.labels["task1"], prediction.unanswered) == ("sexist", None)
    assert prediction.labels["finegrained"] is prediction.scores["finegrained"] is None
    assert "left unanswered by finegrained, which learnt only 'en'" in caplog.text


def test_alone_they_leave_spanish_unanswered(fine_run):
    [spanish] = load(fine_run).predict("el tiempo era bueno esta tarde")
    assert (spanish.unanswered, spanish.labels) == ("another language", {"finegrained": None})


def test_alone_they_give_a_harmless_post_no_label(fine_run):
    [harmless] = load(fine_run).predict("the weather was nice. they walked through town")
    assert harmless.labels == {"finegrained": []}


def test_overwrite_replaces_one_part_and_keeps_the_other(whole, english_file, recipe, tmp_path):
    copy = shutil.copytree(whole, tmp_path / "copy")
    train(english_file, run=copy, recipe=recipe, overrides=ONE_MEMBER, overwrite=True)
    assert list(load(copy).predict([SEXIST])[0].labels) == ["task1", "finegrained"]


def test_any_task_of_that_kind_is_a_part_of_its_own(whole, backbone, accounts, saved, tmp_path):
    def add(name):
        task = {"kind": "multi-task", "multi_label": True, "labels": "data", "hierarchy": False}
        values = {"backbones": {"en": str(backbone)}, "tasks": {name: task}}
        recipe = saved(yaml.safe_dump(values | {"columns": {name: "labels"}}), "a.yaml")
        return train(accounts, run=copy, recipe=recipe, overrides={"training.max_steps": 1})

    copy = shutil.copytree(whole, tmp_path / "copy")
    [before], [after] = (load(each).predict([SEXIST]) for each in (whole, add("harms")))
    assert {*after.scores.pop("harms")} == {*MARKERS}
    assert after.scores == before.scores
    with pytest.raises(ExistError, match="has 'task2' in its part 'ensemble' already"):
        add("task2")


def test_the_zip_holds_the_shared_tasks_only(command, whole, test_file, tmp_path):
    command("predict", test_file, "--run", whole, "--team", "us", "--out", tmp_path)
    names = ["exist2021_us/task1_us_1", "exist2021_us/task2_us_1"]
    assert ZipFile(tmp_path / "exist2021_us.zip").namelist() == names
    folder = tmp_path / "exist2021_us"
    scores = json.loads(command("evaluate", folder, "--gold", folder, "--json")[1])
    assert scores["finegrained"]["jaccard"] == 1
    assert "finegrained: none" in command("predict", "--run", whole, "--text", HARMLESS)[1]


def test_one_recipe_and_one_file_train_all_three(recipe, tmp_path):
    values = yaml.safe_load(recipe.read_text())
    values["tasks"]["finegrained"] = {"labels": "data", "hierarchy": None, "gate": True}
    (tmp_path / "all.yaml").write_text(yaml.safe_dump(values))
    rows = keyword_rows(200, ["en"])
    for row in rows:
        own = [label for label, word in MARKERS.items() if word in row[4]] or ["Other"]
        row.append("" if row[5] == "non-sexist" else own[0])
    file = write_rows(tmp_path / "all.tsv", rows, [*HEADER, "labels"])
    overrides = {"tasks.task1.seeds": [1], f"{TASK}.training.num_train_epochs": 15}
    run = train(file, run=tmp_path / "run", recipe=tmp_path / "all.yaml", overrides=overrides)
    assert load(run).predict([SEXIST])[0].labels == {
        "task1": "sexist",
        "task2": "ideological-inequality",
        "finegrained": ["Pay gap"],
    }
