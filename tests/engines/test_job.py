"""`--engine ray` beside one process, with plain loops in Ray's place."""

import gzip
import json
import pickle
import shutil
import sys
import zipfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from exist_ensemble.data.files.storage import StoredFile, input_files
from exist_ensemble.engines import cluster, job, plan
from exist_ensemble.engines.cluster import connected
from exist_ensemble.engines.output import ATTEMPTS, OutputFolder
from exist_ensemble.engines.pool import Pool, pool_on
from exist_ensemble.errors import ExistError
from exist_ensemble.inference.model import READY
from exist_ensemble.run.manifest import read_manifest
from tests.tiny import keyword_rows, write_rows

TEXTS = ["the weather was alpha alpha", "el tiempo era bueno zero", "they walked through town"]
FRENCH = "nous avons beaucoup aimé cette journée dans leur maison avec vous toujours"


def sent(value):
    return pickle.loads(pickle.dumps(value))


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def with_ids(*ids):
    return "id,text\n" + "".join(f"{id_},{TEXTS[i % 3]}\n" for i, id_ in enumerate(ids))


def shards(out):
    return sorted(out.glob("*.parquet"))


@pytest.fixture(autouse=True)
def hooks(monkeypatch):
    """Functions that get each shard before its worker does."""
    hooks = []

    def mapped(function, tasks, attempting):
        for action, value in tasks:
            with attempting(action):
                yield sent(function(sent(value)))

    def piped(tasks, read, worker, _, attempting):
        worker = sent(worker)
        for shards in mapped(lambda value: [*sent(read)(value)], tasks[::-1], attempting):
            for action, shard in shards:
                for hook in hooks:
                    hook(shard)
                yield from mapped(worker, [(action, shard)], attempting)

    monkeypatch.setattr(cluster, "connected", nullcontext)
    monkeypatch.setattr(cluster, "mapped", mapped)
    monkeypatch.setattr(job, "pool", lambda shards, *_: Pool(1, 1, 0, shards))
    monkeypatch.setattr(cluster, "piped", piped)
    monkeypatch.setattr(plan, "CHUNK_ROWS", 2)
    return hooks


@pytest.fixture
def posts(saved, tmp_path):
    def save(files):
        for name, content in files.items():
            saved(content, f"posts/{name}")
        return tmp_path / "posts"

    return save


@pytest.fixture
def on_ray(command, words_run, tmp_path):
    def call(source, *flags, out=tmp_path / "out", run=words_run):
        return command("predict", source, "--run", run, "--engine", "ray", "--out", out, *flags)

    return call


@pytest.fixture
def as_one_process(command, on_ray, words_run, tmp_path):
    """Checks that both give the same, and returns the status and the messages."""

    def check(source, *flags, run=words_run):
        one, out = tmp_path / "one.parquet", tmp_path / "out"
        status, _, said = command("predict", source, "--run", run, "--out", one, *flags)
        ours = on_ray(source, *flags, run=run)
        assert ours[0] == status
        if status:
            assert ours[2].partition("Error:")[2] == said.partition("Error:")[2]
        elif "Kept the answers" not in ours[2]:
            assert ours[2] == said
        if status == 0:
            assert pq.read_table(out) == pq.read_table(one)
            assert {file.name for file in {*out.iterdir()} - {*shards(out)}} == {"_SUCCESS"}
        return status, ours[2]

    return check


NUMBERED = {
    "a.csv": f"text,split\n{TEXTS[0]},test\n{TEXTS[1]},dev\n{TEXTS[2]},test\n{TEXTS[0]},dev\n",
    "b.csv": "",
    "c.csv": "text,split\n",
    "d.tsv": f"text\tsplit\tmore\n{TEXTS[1]}\tdev\t1\n",
    "e/f.jsonl.gz": gzip.compress(lines(*({"body": t, "split": "test"} for t in TEXTS)).encode()),
    "notes.pdf": "",
}
REPEATED = {
    "a.csv": with_ids(1, 2, "'=3"),
    "b.csv": with_ids(4, 2, 5, 2),
    "c.csv": with_ids("=3", 2),
}
FAULTY = {
    "a.csv": f"id,text,language\n1,{TEXTS[0]},en\n2,bonjour,fr\n,{TEXTS[0]},\n3,{FRENCH},\n",
    "b.jsonl": lines({"id": 2, "text": TEXTS[1]}) + "{broken\n" + lines({"id": 1, "text": ""}),
}
GUESSED = {"a.csv": with_ids(7, 8).replace("id", "tweet_id")}
TYPED = {
    "a.csv": f"text,n,day,late\n{TEXTS[0]},1,2024-01-02,\n",
    "b.csv": f"text,n,day,late,language\n{TEXTS[1]},1.5,never,7,es\n",
}


@pytest.mark.parametrize(
    ("files", "flags", "said"),
    [
        (NUMBERED, [], "'notes.pdf' left out"),
        (NUMBERED, ["--where", "split=test", "--keep-columns"], ""),
        (NUMBERED, ["--labels-only", "--threshold", "0.9"], ""),
        (REPEATED, ["--keep-going"], "4 of 9 rows have no answer"),
        (REPEATED, ["--column", "id="], ""),
        ({"a.csv": with_ids(1, 2, 3, 1)}, ["--keep-going"], "1 of 4 rows"),
        (FAULTY, ["--keep-going", "--keep-columns"], "6 of 7 rows"),
        (GUESSED | {"b.csv": "tweet_id,text\n9,hi\n"}, [], "ids from 'tweet_id'"),
        (GUESSED | {"b.csv": "tweet_id,text\n8,hi\n"}, ["--keep-columns"], "rows numbered"),
        (GUESSED | {"b.csv": "text\nhi\n"}, [], "rows numbered"),
        ({"a.csv": "tweet_id,text\n" + "".join(f"{n},hi\n" for n in [*range(101), ""])}, [], ""),
        ({"a.csv": with_ids("1.1E+18", "1.2E+18")}, [], "were rounded"),
        (TYPED, ["--keep-columns"], ""),
        (TYPED, ["--task", "task2"], ""),
        (TYPED | {"c.jsonl": lines({"text": "", "n": 2})}, ["--keep-columns"], ""),
        ({"a.csv": with_ids(1), "b.csv": f"id,text\n2,{FRENCH}\n"}, [], "another language: 1"),
        ({"a.csv": f"7;{TEXTS[0]}\n8;ok\n"}, ["--no-header", "--column", "text=2"], ""),
    ],
)
def test_the_answers_and_warnings_are_those_of_one_process(
    as_one_process, posts, files, flags, said
):
    status, messages = as_one_process(posts(files), *flags)
    assert status == 0
    assert said in messages


@pytest.mark.parametrize(
    ("files", "flags", "said"),
    [
        ({"a.csv": with_ids(1, 2), "b.csv": with_ids(3, 2, 1)}, [], "line 3: duplicate id '2'"),
        ({"a.csv": with_ids(1, 2), "b.csv": with_ids(3, 3)}, [], "duplicate id '3'"),
        (FAULTY, [], "add --keep-going"),
        ({"a.csv": with_ids(1), "b.csv": "text\nhello\n"}, [], "has no 'id' column"),
        ({"a.csv": with_ids(1), "b.csv": "id,other\n2,x\n"}, [], "has no 'text' column"),
        ({"a.csv": "one,two\n1,2\n"}, [], "has no 'text' column"),
        ({"a.csv": "", "b.csv": "text\n"}, [], "is empty"),
        (NUMBERED, ["--where", "split=train"], "No row of"),
        ({"a.csv": with_ids(1), "b.csv.gz": "plain"}, ["--keep-going"], "is not a .gz file"),
        ({"a.csv": with_ids(1)}, ["--threshold", "2"], "Expected a threshold"),
        ({"a.csv": with_ids(1)}, ["--task", "task9"], "has no task"),
        ({"notes.pdf": ""}, [], "has no files to read"),
    ],
)
def test_a_refusal_is_that_of_one_process_and_leaves_nothing(
    as_one_process, posts, tmp_path, files, flags, said
):
    status, messages = as_one_process(posts(files), *flags)
    assert status == 2
    assert said in messages
    assert not (tmp_path / "out").exists()


def test_the_workers_use_the_first_pass(as_one_process, command, counted, posts, tmp_path):
    fitted = write_rows(tmp_path / "fitted.tsv", keyword_rows(300, seed=4))
    folder, run = posts({"a.csv": with_ids(1, 2, 3)}), counted()
    assert "has no first pass" in as_one_process(folder, "--first-pass", run=run)[1]
    assert command("first-pass", fitted, "--run", run, "--recall", 0.9)[0] == 0
    assert as_one_process(folder, run=run)[0] == 0
    whole = pq.read_table(tmp_path / "out")
    assert as_one_process(folder, "--first-pass", run=run)[0] == 0
    assert pq.read_table(tmp_path / "out") != whole


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        (REPEATED, ["--keep-going", "--keep-columns"]),
        (REPEATED, []),
        (NUMBERED, ["--where", "split=test"]),
        (FAULTY, ["--keep-going"]),
    ],
)
def test_no_file_is_opened_more_than_twice(on_ray, posts, monkeypatch, files, flags):
    opened, usual = Counter(), StoredFile.open_stored
    monkeypatch.setattr(StoredFile, "open_stored", lambda f: opened.update([f.key]) or usual(f))
    on_ray(posts(files).as_uri(), *flags)
    assert max(opened.values()) == 2


@pytest.mark.parametrize("pattern", ["", "/", "/**/[a-c]*", "/a%20b.csv"])
def test_uris_go_through_pyarrow(as_one_process, on_ray, posts, tmp_path, pattern):
    folder = posts({"a b.csv": with_ids(1, 2, 3), ".a.csv": "x", "_SUCCESS": ""})
    if ".csv" not in pattern:
        pq.write_table(pa.table({"id": [4], "text": TEXTS[:1]}), folder / "b.parquet")
        with zipfile.ZipFile(posts({"sub/_x": ""}) / "sub/c.zip", "w") as zipped:
            zipped.writestr("c.csv", with_ids(5))
    assert as_one_process(folder)[0] == 0
    out = tmp_path / "by uri" / "answers"
    assert on_ray(folder.as_uri() + pattern, out=out.as_uri())[:2] == (0, f"{out}\n")
    assert pq.read_table(out) == pq.read_table(tmp_path / "one.parquet")


def test_only_the_shards_whose_rows_changed_are_redone(as_one_process, posts, hooks, tmp_path):
    folder, done = posts({"b.csv": with_ids(1, 2, 3), "c.csv": with_ids(4)}), []
    hooks.append(lambda shard: done.extend(post.id for post in shard.posts))

    def redone(*flags):
        done.clear()
        assert as_one_process(folder, *flags)[0] == 0
        return sorted(done)

    assert redone() == ["1", "2", "3", "4"]
    assert redone() == []
    shards(tmp_path / "out")[1].write_bytes(b"")
    assert redone() == ["3"]
    posts({"a.csv": with_ids(9), "c.csv": with_ids(5)})
    assert redone() == ["5", "9"]
    posts({"b.csv": with_ids(1, 2, 3, 6, 7)})
    assert redone() == ["3", "6", "7"]
    (folder / "c.csv").rename(folder / "d.csv")
    assert redone() == []
    (folder / "b.csv").unlink()
    assert redone("--overwrite") == []


@pytest.mark.parametrize("other", ["other/a.csv", "posts/b.csv"])
def test_the_answers_to_another_input_go_only_with_overwrite(on_ray, posts, saved, tmp_path, other):
    saved(with_ids(7), "other/a.csv")
    on_ray(posts({"a.csv": with_ids(1, 2, 3), "b.csv": with_ids(4)}))
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    status, _, said = on_ray(tmp_path / other)
    assert status == 2
    assert "another input" in said
    assert "add --overwrite" in said
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before
    assert on_ray(tmp_path / other, "--overwrite")[0] == 0
    assert pq.read_table(tmp_path / "out").num_rows == 1


def test_shards_of_an_earlier_release_go_only_with_overwrite(on_ray, posts, saved):
    old = saved("answers", f"out/part-00000000-{'0' * 20}.parquet")
    assert "add --overwrite" in on_ray(folder := posts({"a.csv": with_ids(1)}))[2]
    assert on_ray(folder, "--overwrite")[0] == 0
    assert not old.exists()


@pytest.mark.parametrize(
    ("before", "after", "flags"),
    [
        ("text\none\n", "text\none\ntwo\n", []),
        (with_ids(1), with_ids(2), ["--keep-going"]),
        ("text,n\none,1\n", "text,n\none,x\n", ["--keep-columns"]),
    ],
)
def test_a_shard_is_redone_if_an_earlier_file_changes_its_ids_or_types(
    as_one_process, posts, before, after, flags
):
    assert as_one_process(posts({"a.csv": before, "b.csv": before}), *flags)[0] == 0
    assert as_one_process(posts({"a.csv": after}), *flags)[0] == 0


def test_a_run_is_known_by_its_content(as_one_process, posts, words_run, tmp_path):
    folder, copy = posts({"a.csv": with_ids(1)}), tmp_path / "copy"
    as_one_process(folder)
    shutil.copytree(words_run, copy, copy_function=shutil.copyfile)
    assert "Kept the answers" in as_one_process(folder, run=copy)[1]
    assert "Kept the answers" not in as_one_process(folder, run=READY)[1]


def test_a_mistaken_command_that_is_stopped_loses_nothing(on_ray, posts, hooks, command, tmp_path):
    def interrupt(shard):
        if shard.posts[0].id == "3":
            raise KeyboardInterrupt

    folder, out = posts({"a.csv": with_ids(1, 2, 3)}), tmp_path / "out"
    on_ray(folder)
    first = {file: file.stat().st_ino for file in shards(out)}
    hooks.append(interrupt)
    assert on_ray(folder, "--labels-only")[0] == 130
    assert pq.read_table(out)["id"].to_pylist() == ["1", "2"]
    assert "only some of its answers" in command("estimate", out)[2]
    for uri in (out.as_uri(), f"{out.as_uri()}/*.parquet"):
        with pytest.raises(ExistError, match="only some of its answers"):
            input_files(uri)
    assert on_ray(folder)[0] == 0
    assert {file: file.stat().st_ino for file in shards(out)} == first
    assert len([*out.rglob("*")]) == 3


def test_an_input_that_changes_during_the_job_is_noticed(on_ray, as_one_process, posts, hooks):
    folder = posts({"a.csv": with_ids(1, 2), "b.csv": with_ids(4)})
    hooks.append(lambda _: posts({"a.csv": with_ids(1, 3)}))
    assert "changed while it was read" in on_ray(folder)[2]
    hooks.clear()
    assert as_one_process(folder)[0] == 0


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("pattern", ["", "/**/*"])
def test_an_output_inside_the_input_is_not_read(on_ray, posts, scheme, pattern):
    folder = posts({"a.csv": with_ids(1, 2, 3)})
    assert on_ray(source := f"{scheme}{folder}{pattern}", out=folder / "answers")[0] == 0
    (folder / "answers/_SUCCESS").rename(folder / "answers/_UNFINISHED")
    assert "gave for 3 rows" in on_ray(source, out=folder / "answers")[2]
    assert pq.read_table(folder / "answers").num_rows == 3


def test_an_output_that_would_lose_or_mix_files_is_refused(on_ray, posts, saved, tmp_path):
    folder, out = posts({"a.csv": with_ids(1)}), tmp_path / "out"
    assert "already holds 'a.csv'" in on_ray(folder, out=folder)[2]
    assert "should be a folder" in on_ray(folder, out=saved("", "answers"))[2]
    assert "should be a folder" in on_ray(folder, out=tmp_path / "new.csv")[2]
    assert on_ray(folder, "--keep-columns")[0] == 0
    assert "holds the input" in on_ray(out)[2]
    with OutputFolder(str(out)).opened():
        assert "Another prediction" in on_ray(folder)[2]
    assert len(shards(out)) == 1


def test_a_worker_that_sees_other_files_says_so(on_ray, posts, hooks, words_run, tmp_path):
    folder, run = posts({"a.csv": with_ids(1)}), shutil.copytree(words_run, tmp_path / "run")
    hooks[:] = [lambda _: shutil.rmtree(tmp_path / "out")]
    assert f"does not find {tmp_path / 'out'}" in on_ray(folder)[2]
    hooks[:] = [lambda _: shutil.copy(READY / "run.json", run)]
    assert "finds another model" in on_ray(folder, run=run)[2]
    shutil.copy(words_run / "run.json", run)
    hooks[:] = [lambda _: shutil.rmtree(run)]
    assert f"does not find {run}" in on_ray(folder, run=run)[2]


@pytest.mark.parametrize(
    ("action", "said"),
    [("checking", "posts/a.csv,"), ("reading", "posts/a.csv,"), ("answering", "a.csv, line 2,")],
)
def test_a_file_that_kills_every_worker_is_named(on_ray, posts, monkeypatch, action, said):
    usual, dead = OutputFolder.attempting, []

    def after_deaths(folder, what):
        for _ in range(ATTEMPTS if what.startswith(action) else 0):
            dead.append(attempt := usual(folder, what))
            attempt.__enter__()
        return usual(folder, what)

    with monkeypatch.context() as patch:
        patch.setattr(OutputFolder, "attempting", after_deaths)
        status, _, message = on_ray(folder := posts({"a.csv": with_ids(1)}))
    assert status == 2
    assert f"5 workers died while {action}" in message
    assert said in message
    assert on_ray(folder)[0] == 0


def test_sample_and_estimate_read_the_folder(as_one_process, command, test_file, tmp_path):
    assert as_one_process(test_file, "--keep-columns")[0] == 0
    both = (tmp_path / "out", tmp_path / "one.parquet")
    ours, one = (command("estimate", answers, "--json")[1] for answers in both)
    assert json.loads(ours) == json.loads(one)
    assert json.loads(ours)[0]["posts"] == 300
    assert command("sample", both[0], "--size", 30, "--out", tmp_path / "sample.csv")[0] == 0


@pytest.mark.parametrize(
    "arguments", [["a.csv"], ["-", "--out", "o"], ["--text", "a"], ["--team", "t", "--out", "o"]]
)
def test_ray_needs_files_and_a_folder(command, arguments):
    assert "Give --out FOLDER" in command("predict", "--engine", "ray", *arguments)[2]


def test_a_uri_needs_ray(command, tmp_path):
    assert "needs --engine ray" in command("predict", "--out", f"{tmp_path.as_uri()}/a.csv")[2]


def test_a_missing_extra_is_named(on_ray, posts, monkeypatch):
    monkeypatch.setattr(cluster, "connected", connected)
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setitem(sys.modules, "ray.data", None)
    assert "pip install 'exist-ensemble[ray]'" in on_ray(posts({"a.csv": with_ids(1)}))[2]


def test_a_ray_client_address_is_refused(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "ray://127.0.0.1:1")
    with pytest.raises(ExistError, match="HOST:PORT"), connected():
        pass


@pytest.mark.parametrize(
    ("nodes", "on_gpus", "threads", "expected"),
    [
        ([(2, 0)], False, "", (1, 2, 0)),
        ([(2, 0)], False, "1", (2, 1, 0)),
        ([(2, 0)], False, "16", (1, 2, 0)),
        ([(0, 0), (16, 0), (64, 1)], False, "", (20, 4, 0)),
        ([(6, 0), (9, 0)], False, "", (5, 3, 0)),
        ([(512, 0)], False, "", (30, 4, 0)),
        ([(0, 0)], False, "", (1, 4, 0)),
        ([(1, 0), (8, 4), (64, 1)], True, "", (5, 2, 1)),
    ],
)
def test_workers_fit_the_nodes(monkeypatch, nodes, on_gpus, threads, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    resources = [{"CPU": cpus, "GPU": gpus} for cpus, gpus in nodes]
    assert pool_on(resources, 30, on_gpus) == Pool(*expected, 30)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("4/export", False), ("4/mixed", True), ("4/hierarchical", True), ("5/corrected", True)],
)
def test_only_torch_members_ask_for_a_gpu(name, expected):
    run = Path(__file__).parents[1] / f"released/format-{name}/run"
    assert job._uses_gpu(run, read_manifest(run)) is expected
