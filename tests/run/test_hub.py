"""Runs on the Hub, which is a mock on loopback."""

import json
import pickle
import re
import shutil
from pathlib import Path
from threading import Thread

import pytest
from huggingface_hub import constants, hf_hub_download

from exist_ensemble import ExistError, load
from exist_ensemble.inference.model import READY, usable_manifest
from exist_ensemble.run.card import card_text
from exist_ensemble.run.hub import HubRun, run_folder, upload
from exist_ensemble.run.local_paths import without_local_paths
from exist_ensemble.run.manifest import Manifest
from tests.loopback import allow_loopback
from tests.run.mock_hub import TOKEN, Hub, Repo
from tests.tiny import keyword_rows, write_rows

RELEASED = Path(__file__).parents[1] / "released"
EXPORT, TORCH = RELEASED / "format-5/export/run", RELEASED / "format-3/fine-tuned/run"
HIERARCHICAL = RELEASED / "format-4/hierarchical/run"
pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=")  # the Hub's client, of its own call
TEXTS = ["the alpha post is here", "hola, el beta está aquí"]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    allow_loopback(monkeypatch)
    with Hub() as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        settings = {  # which the library read from the environment when it was imported
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda _: None)
        yield server
        server.shutdown()


def send(folder, name="hf://user/repo", public=False):
    return str(upload(folder, usable_manifest(folder), HubRun.of(name), public))


def scores(run):
    return [each.scores for each in load(run).predict(TEXTS)]


def change_manifest(repo, change):
    change(values := json.loads(repo.files()["run.json"]))
    repo.commit({"run.json": json.dumps(values).encode()})


@pytest.mark.parametrize("folder", [EXPORT, TORCH, HIERARCHICAL])
def test_an_uploaded_run_comes_back_with_its_card_and_its_scores(hub, folder):
    send(folder)
    assert scores("hf://user/repo") == scores(folder)
    assert "## Limitations" in (run_folder("hf://user/repo") / "README.md").read_text()


def test_only_the_run_is_sent_and_privately(hub, tmp_path):
    (folder := shutil.copytree(EXPORT, tmp_path / "run")).joinpath("posts.json").write_text("[]")
    next(folder.rglob("model.onnx")).with_name("posts.json").write_text("[]")
    (folder / "README.md").write_text("My own card.")
    send(folder)
    send(folder, "hf://user/open", public=True)
    files = hub.repos["user/repo"].files()
    assert "posts.json" not in {Path(name).name for name in files}
    assert files["README.md"] == b"My own card."
    assert [repo.is_private for repo in hub.repos.values()] == [True, False]


@pytest.mark.parametrize("name", ["hf://user/open", "hf://user/open@new"])
def test_a_public_repository_is_written_only_when_asked(hub, command, name):
    repo = hub.repos["user/open"] = Repo(is_private=False)
    status, _, said = command("upload", name, "--run", EXPORT)
    assert (status, repo, hub.large) == (2, Repo(), {})
    assert "is public" in said
    assert "add --public" in said
    assert command("upload", name, "--run", EXPORT, "--public")[0] == 0
    assert scores(name) == scores(EXPORT)


@pytest.mark.parametrize("is_edited", [False, True])
def test_no_local_path_is_sent(hub, tmp_path, is_edited):
    home = "/home/o'neil/acme_hr [cases]: " + "a long name " * 9 + "/"
    for number, source in enumerate(("format-6/videos/run", "format-4/hierarchical/run", EXPORT)):
        folder = shutil.copytree(RELEASED / source, tmp_path / str(number))
        text = re.sub('"(backbones|data)/', rf'"{home}\1/', (folder / "run.json").read_text())
        if source == EXPORT:
            text = text.replace('"without": []', f'"without": ["{home}test.tsv"]')
        (folder / "run.json").write_text(text)
        card = card_text(manifest := usable_manifest(folder)) + b"Ask me." * is_edited
        (folder / "README.md").write_bytes(card)
        assert b"neil" in card
        fetched = run_folder(send(folder))
        for content in hub.repos["user/repo"].files().values():
            assert not re.search(rb"neil|acme|long\s+name", content)
        assert ("Ask me." in (fetched / "README.md").read_text()) == is_edited
        assert usable_manifest(fetched).digest() == manifest.digest()


def test_a_trained_runs_own_files_hold_no_path_and_a_hub_backbone_keeps_its_name(
    hub, run, backbone
):
    send(run)
    for content in hub.repos["user/repo"].files().values():
        assert str(Path(backbone).parent).encode() not in content
    values = json.loads((run / "run.json").read_text().replace(str(backbone), "user/bert"))
    values["parts"]["ensemble"]["revisions"] = {"user/bert": "0" * 40}
    assert b"- user/bert" in without_local_paths(Manifest.model_validate(values), None)[1]


def test_descriptions_keep_a_path_that_another_machine_can_have():
    values = usable_manifest(EXPORT).model_dump(mode="json")
    paths = ["said/*.csv", "/home/acme/a.csv", "~/acme/b.csv", "../acme/c", r"C:\acme\d.csv"]
    values["parts"]["ensemble"]["recipe"]["extra"]["descriptions"] = paths
    shared, card = without_local_paths(Manifest.model_validate(values), None)
    kept = shared.groups["ensemble"].recipe.extra.descriptions
    assert kept == ("said/*.csv", "a.csv", "b.csv", "c", "d.csv")
    assert b"acme" not in card


def test_a_damaged_run_is_not_sent(hub, counted):
    next((folder := counted()).rglob("weight.json")).write_text("[]")
    with pytest.raises(ExistError, match=r"weight\.json is not as it was written"):
        send(folder)
    assert not hub.requests


def test_a_first_pass_travels_with_its_run(hub, counted, command, tmp_path):
    posts = write_rows(tmp_path / "posts.tsv", keyword_rows(600, seed=4))
    command("first-pass", posts, "--run", folder := counted())
    there, here = (load(run, first_pass=True).predict(posts) for run in (send(folder), folder))
    assert there == here != load(folder).predict(posts)
    (folder / "first-pass.safetensors").write_bytes(b"")
    with pytest.raises(ExistError, match="not as it was written"):
        send(folder)


def test_a_revision_is_a_branch_or_a_commit(hub, counted):
    first = send(EXPORT)
    send(other := counted(), "hf://user/repo@new/words")
    assert scores("hf://user/repo") == scores(EXPORT) != scores(other)
    assert scores("hf://user/repo@new/words") == scores(other)
    model = load(Path("hf://user/repo@main"))
    send(other)
    assert scores("hf://user/repo") == scores(other)
    hub.requests.clear()
    assert first in repr(pickle.loads(pickle.dumps(model)))
    assert (scores(first), hub.requests) == (scores(EXPORT), [])
    assert "seconds.json" in hub.repos["user/repo"].files()
    send(EXPORT)
    assert "seconds.json" not in hub.repos["user/repo"].files()


def test_a_fetched_run_opens_offline(hub, monkeypatch):
    send(EXPORT)
    online = scores("hf://user/repo")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert scores("hf://user/repo") == online
    with pytest.raises(ExistError, match="cannot be reached"):
        load("hf://user/other")
    with pytest.raises(ExistError, match="cannot be reached"):
        send(EXPORT)


@pytest.mark.parametrize("name", ["hf://user/repo", "hf://user/repo@new/words"])
def test_an_interrupted_update_leaves_the_earlier_run_to_open_offline(
    hub, counted, monkeypatch, name
):
    def interrupted(repo, file, **options):
        if file.endswith("weight.json"):
            raise KeyboardInterrupt
        return hf_hub_download(repo, file, **options)

    def offline():
        with monkeypatch.context() as patch:
            patch.setattr(constants, "HF_HUB_OFFLINE", True)
            return scores(name)

    send(EXPORT, name)
    earlier = scores(name)
    send(later := counted(), name)
    with monkeypatch.context() as patch:
        patch.setattr("huggingface_hub.hf_hub_download", interrupted)
        with pytest.raises(KeyboardInterrupt):
            load(name)
    assert offline() == earlier
    assert scores(name) == offline() == scores(later) != earlier


@pytest.mark.parametrize("file", ["model.onnx", "run.json"])
def test_a_damaged_file_in_the_cache_is_fetched_again(hub, monkeypatch, file):
    cached = next(run_folder(name := send(EXPORT)).rglob(file))
    cached.write_bytes(bytes(cached.stat().st_size))
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(ExistError, match=r"it is fetched again|is damaged"):
            load(name)
    assert scores(name) == scores(EXPORT)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("hf://user/absent", "Check its name"),
        ("hf://user/gated", "Accept its terms"),
        ("hf://user/busy", "Wait a few minutes"),
        ("hf://user/down", "cannot be reached"),
        ("hf://user/bert", "it has no run.json"),
        ("hf://user/bert@v2", "no such branch"),
        ("hf://user/a--b", "Cannot have --"),
        *((name, "Expected hf://user/repo") for name in ("hf://", "hf://bert", "hf://a/b/c")),
        *((name, "Expected hf://user/repo") for name in ("hf://a/b@", "hf://a/b@c/../../d")),
    ],
)
def test_each_refusal_has_its_own_advice(hub, name, advice):
    hub.repos["user/bert"] = Repo()
    with pytest.raises(ExistError, match=advice):
        load(name)


def test_an_upload_without_the_right_says_to_log_in(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "another")
    with pytest.raises(ExistError, match="hf auth login"):
        send(EXPORT)


def test_a_missing_or_changed_file_is_noticed(hub, counted):
    send(counted())
    repo = hub.repos["user/repo"]
    [name] = (name for name in repo.files() if name.endswith("weight.json"))
    repo.commit({name: b"[]"})
    with pytest.raises(ExistError, match="not as it was written"):
        scores("hf://user/repo")
    repo.commit({})
    del repo.files()[name]
    with pytest.raises(ExistError, match=r"it has no weight\.json"):
        load("hf://user/repo")


def test_programs_and_pickles_are_never_fetched(hub, counted):
    send(counted())
    (repo := hub.repos["user/repo"]).commit({"modeling.py": b"1 / 0", "weights.pkl": b"."})
    suffixes = {path.suffix for path in run_folder("hf://user/repo").rglob("*.*")}
    assert suffixes == {".json", ".md", ".safetensors"}
    change_manifest(repo, lambda values: values["members"][0]["files"].update({"a.bin": None}))
    with pytest.raises(ExistError, match=r"a\.bin.*may hold only"):
        load("hf://user/repo")


@pytest.mark.parametrize(
    "path", ["../a.json", "/a.json", "a/../../a.json", r"..\a.json", "C:a.json"]
)
@pytest.mark.parametrize("key", ["path", "files"])
def test_a_manifest_cannot_point_outside_its_folder(hub, key, path):
    hub.repos["user/repo"] = Repo()
    hub.repos["user/repo"].commit({"run.json": (READY / "run.json").read_bytes()})
    value = path if key == "path" else {path: None}
    change_manifest(hub.repos["user/repo"], lambda each: each["members"][0].update({key: value}))
    with pytest.raises(ExistError, match="expected a path inside the run"):
        load("hf://user/repo")
    assert not [each for each in hub.requests if "a.json" in each]


@pytest.mark.parametrize("folder", [TORCH, HIERARCHICAL])
@pytest.mark.parametrize(
    "setting",
    [
        {"attn_implementation": "user/kernel"},
        {"text_config": {"_attn_implementation": "user/kernel"}},
        {"quantization_config": {}},
        {"transformers_weights": "adapter_model.bin"},
    ],
)
def test_a_config_cannot_ask_for_a_kernel_or_other_weights(tmp_path, folder, setting):
    for config in shutil.copytree(folder, tmp_path / "run").rglob("config.json"):
        config.write_text(json.dumps(json.loads(config.read_text()) | setting))
    with pytest.raises(ExistError, match="could run code"):
        scores(tmp_path / "run")


def test_a_configs_own_classes_are_not_imported(hub):
    send(TORCH)
    repo, own = hub.repos["user/repo"], {"auto_map": {"AutoConfig": "modeling.Config"}}
    for name in [name for name in repo.files() if name.endswith("/config.json")]:
        config = json.dumps(json.loads(repo.files()[name]) | own).encode()
        repo.commit({name: config, name.replace("config.json", "modeling.py"): b"1 / 0"})
    assert scores("hf://user/repo") == scores(TORCH)


def test_the_commands_take_a_run_on_the_hub(hub, command, counted, test_file, tmp_path):
    folder = counted()
    status, out, _ = command("upload", "hf://user/repo", "--run", folder)
    assert (status, out) == (0, f"hf://user/repo@{1:040x}\n")
    name = out.strip()
    asked = ("predict", "--text", TEXTS[0], "--explain", "--run")
    assert command(*asked, name)[:2] == command(*asked, folder)[:2]
    for arguments in (
        ("predict", test_file, "--run", name, "--out", tmp_path / "answers.csv"),
        ("export", test_file, "--run", name, "--out", tmp_path / "export"),
        ("train", test_file, "--from", name, "--run", tmp_path / "adapted"),
        ("compare", name, folder, "--out", tmp_path / "ranks.md"),
    ):
        assert (command(*arguments)[0], arguments[-1].exists()) == (0, True)


@pytest.mark.parametrize("name", ["predict", "report", "export", "distil", "serve"])
def test_every_command_that_reads_a_run_asks_the_hub(hub, command, name):
    status, _, err = command(name, "--run", "hf://user/absent@v1")
    assert status == 2
    assert "Cannot fetch hf://user/absent@v1" in err


@pytest.mark.parametrize(
    "flags", ["train --run", "first-pass --run", "distil --out", "export --out"]
)
def test_no_command_writes_a_run_to_the_hub_but_upload(command, flags):
    status, _, err = command(*flags.split(), "hf://user/repo")
    assert status == 2
    assert "exist-ensemble upload" in err
