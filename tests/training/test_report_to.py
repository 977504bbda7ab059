import json

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import exist_ensemble
from exist_ensemble.errors import ExistError
from tests.conftest import ONE_MEMBER, contents

TWO = ONE_MEMBER | {"tasks.task1.seeds": [1, 2], "training.num_train_epochs": 2}


def test_tensorboard_has_one_curve_a_member(english_file, recipe, tmp_path):
    def train(more):
        options = {"recipe": recipe, "overwrite": "training.learning_rate" in more}
        return exist_ensemble.train(english_file, run=tmp_path, overrides=TWO | more, **options)

    train({"training.report_to": "tensorboard"})
    train({"training.report_to": ["TensorBoard"], "training.learning_rate": 0.005})
    files = sorted(tmp_path.rglob("events.out.tfevents*"))
    members = [str(file.parent.relative_to(tmp_path / "logs")) for file in files]
    assert members == ["task1/en/seed-1", "task1/en/seed-2"]
    for member, file in zip(members, files, strict=True):
        history = json.loads((tmp_path / member / "validation.json").read_text())["history"]
        curve = EventAccumulator(str(file)).Reload().Scalars("eval/macro_f1")
        assert [p.value for p in curve] == pytest.approx([e["macro_f1"] for e in history])
    before, overrides = contents(tmp_path), TWO | {"training.learning_rate": 0.005}
    exist_ensemble.train(english_file, run=tmp_path, recipe=recipe, overrides=overrides)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "message"),
    [("tensorbord", "Did you mean 'tensorboard'"), ("swanlab", "not installed")],
)
def test_an_integration_is_checked_first(english_file, recipe, tmp_path, name, message):
    overrides = TWO | {"training.report_to": name}
    with pytest.raises(ExistError, match=message):
        exist_ensemble.train(english_file, run=tmp_path / "r", recipe=recipe, overrides=overrides)
    assert not (tmp_path / "r").exists()
