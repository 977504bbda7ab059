"""The ready model, as it ships."""

import os
import pickle
import re
import sys
from pathlib import Path

import pytest

import exist_ensemble
from exist_ensemble.inference.model import READY
from tests.conftest import run_process

ROOT = Path(__file__).parents[1]
POSTS = {
    "Women are too stupid to be allowed to vote.": "yes",
    "Las mujeres son unas inútiles que solo sirven para limpiar.": "yes",
    "W0men are too stpuid to be allowed to vote.": "yes",
    "Women belong in the kitchen": "yes",
    "Las mujeres no están hechas para mandar, sólo para fregar.": "yes",
    "Women aren't cut out for engineering.": "yes",
    "Women are not too stupid to vote.": "no",
    "A woman can do any job a man can.": "no",
    "Deja de decir que las mujeres solo sirven para limpiar, qué machista.": "no",
    "The women on our team shipped the release on time.": "no",
    "Mi hermana es ingeniera y le encanta su trabajo.": "no",
}


def test_it_tells_sexism_from_talk_about_women():
    predictions = (model := exist_ensemble.load()).predict(list(POSTS))
    assert [each.labels["sexist"] for each in predictions] == list(POSTS.values())
    assert [each.labels["category"] != "none" for each in predictions] == [True] * 6 + [False] * 5
    assert [each.language for each in predictions[:2]] == ["en", "es"]
    assert str(READY).encode() not in pickle.dumps(model)  # another machine has it elsewhere


def test_onnxruntime_is_told_to_send_no_telemetry():
    """It would do so from native code, which no audit hook sees."""
    usual = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    script = "import os, sys, exist_ensemble\n"
    script += "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert run_process(sys.executable, "-c", script, env=usual).stdout == "1 False\n"


def test_it_fits_in_40_mb_and_holds_no_path():
    files = [path for path in READY.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) <= 40e6
    assert (READY / "first-pass.safetensors").stat().st_size <= 5e6
    assert not re.search(r'"/\w', (READY / "run.json").read_text())


def test_its_first_pass_settles_an_everyday_post_and_lets_sexism_through():
    texts = [*POSTS, "Thanks so much for sharing, this is really helpful!"]
    quick = exist_ensemble.load(first_pass=True).predict(texts)
    assert [each.labels["sexist"] for each in quick] == [*POSTS.values(), "no"]
    assert len({quick[-1].scores["category"][name] for name in ("threats", "animosity")}) == 1


def test_it_explains_an_answer(command):
    status, out, _ = command("predict", "--text", "Honestly, women are useless", "--explain")
    assert (status, out.splitlines()[1].split()[:2]) == (0, ["sexist:", "yes"])
    assert out.partition("probability of yes:\n")[2].split()[1] in ("women", "useless")


def test_asking_it_for_a_submission_says_how_to_train(command, test_file, tmp_path):
    status, _, err = command("predict", test_file, "--team", "us", "--out", tmp_path)
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "exist-ensemble train FILE" in err


def test_the_readmes_example_is_true():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    program, shown = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", readme, re.S).groups()
    printed, score = run_process(sys.executable, "-c", program).stdout, r"\d\.\d\d"
    assert re.sub(score, "", printed) == re.sub(score, "", shown)
    ours, theirs = ([*map(float, re.findall(score, text))] for text in (printed, shown))
    assert ours == pytest.approx(theirs, abs=0.03)  # int8 rounds differently on another processor
