"""A file, through the route that the page uses."""

import bz2
import codecs
import csv
import gzip
import json
import sys
from base64 import b64decode
from contextlib import ExitStack
from io import BytesIO, StringIO
from zipfile import ZIP_DEFLATED, ZipFile

import psutil
import pyarrow as pa
import pyarrow.parquet
import pytest
from openpyxl import Workbook, load_workbook

from exist_ensemble.answers.schema import Columns
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.posts import stream_posts
from exist_ensemble.errors import ExistError
from exist_ensemble.serve.batcher import BATCH_TEXTS
from exist_ensemble.serve.limits import Limits
from exist_ensemble.serve.worker import Job, checked
from tests.serve.conftest import metric, requests, wait_until

MANY = "text\n" + "a post\n" * 10 * BATCH_TEXTS
PICTURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))
TWO_OF_PROSE = """id,text,comment_text
1,We walked along the river all day,What a lovely day that must have been
2,My sister has started her new job,Tell her that I wish her well
"""


def send(client, content, name="posts.csv", **options):
    return client.post("/files", params={"name": name} | options, content=content)


def outcome(response):
    """The file of answers, and what the other lines said."""
    events = [json.loads(line) for line in response.text.splitlines()]
    content = b"".join(b64decode(event.pop("data", "")) for event in events)
    return content, {key: value for event in events for key, value in event.items()}


def rows_of(content):
    return list(csv.DictReader(StringIO(content.decode("utf-8-sig"))))


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := BytesIO())
    return content.getvalue()


def zipped(name, content):
    with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as file:
        file.writestr(name, content)
    return packed.getvalue()


def parquet(texts):
    pyarrow.parquet.write_table(pa.table({"text": texts}), content := BytesIO(), store_schema=False)
    return content.getvalue()


def check(name, content, **limits):
    """In this process, which is quicker than starting one for each file."""
    reading = ReadOptions(keep_going=True)
    return checked(Job(name, content, reading, Columns([]), ".csv", Limits(**limits)))[0]


def workers():
    return [each for each in psutil.Process().children() if "serve.worker" in str(each.cmdline())]


def test_the_answers_are_the_commands(served, counted, command, saved, tmp_path, caplog):
    caplog.set_level("DEBUG", "exist_ensemble")
    rows = "".join(f"{n};=alpha, año {n}\r\n" for n in range(300))
    content = f"Mi hoja\r\n\r\nID;Texto\r\n{rows}".encode("cp1252")
    client = served(run=(run := counted()), queue=1)
    caplog.clear()
    answers, said = outcome(send(client, content, "HOJA.CSV", to="csv"))
    assert not [each for each in caplog.records if each.name == "exist_ensemble"]
    assert (said["rows"], said["done"], said["notes"], said["column"]) == (300, 300, [], "Texto")
    assert all(part in said["read"] for part in ("line 3", "'Texto'", "'ID'", "año 0"))
    flags = ("--run", run, "--keep-columns", "--keep-going")
    command("predict", saved(content), *flags, "--out", tmp_path / "out.csv")
    assert rows_of(answers) == rows_of((tmp_path / "out.csv").read_bytes())
    assert answers.startswith("\ufeffTexto,id,".encode())


def test_a_workbook_comes_back_ready_to_read(served):
    content = workbook(["Who", "Said"], ["Ana", "'=1+1"], ["Eva", "Hoy llueve en Madrid"])
    answers, _ = outcome(send(served(), content, "a.xlsx", column="said"))
    header, *rows = (sheet := load_workbook(BytesIO(answers)).active).rows
    assert (header[0].value, header[-1].value, sheet.freeze_panes) == ("Said", "Who", "A2")
    assert sheet.column_dimensions["A"].width > 40
    assert [row[0].data_type for row in rows] == ["s", "s"]


def test_excel_opens_a_csv_with_its_accents_and_long_ids_and_runs_no_post(served):
    content = "id,text\n1234567890123456789,=mañana llueve en Cádiz\n"
    answers, _ = outcome(send(served(), content.encode(), to="csv"))
    assert answers.startswith(codecs.BOM_UTF8)
    [row] = rows_of(answers)
    assert (row["text"], row["id"]) == ("'=mañana llueve en Cádiz", '="1234567890123456789"')


def test_rows_without_an_answer_say_why_and_name_no_flag(served):
    rows = ["1,hello,en", "2,bonjour,fr", "1.2E+17,hola,", "3,,", f"4,{'a ' * 51},", "1,again,"]
    content = "\n".join(["id,text,language", *rows])
    answers, said = outcome(send(served(characters=100), content, to="csv"))
    reasons = [row["unanswered"] for row in rows_of(answers)]
    assert reasons[:4] == ["", "another language", "", "no text"]
    assert ("100 characters" in reasons[4], "duplicate id" in reasons[5]) == (True, True)
    assert "--" not in "".join(reasons)
    assert ("rounded" in said["notes"][0], "4 of 6 rows" in said["notes"][-1]) == (True, True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(b"text\nA post of ours\n", mtime=0)),
        ("a.jsonl.bz2", bz2.compress(b'{"text": "A post of ours"}\n')),
        ("a.zip", zipped("a.tsv", "id\ttext\n1\tA post of ours\n")),
        ("a.ndjson", b'{"text": "A post of ours"}\n'),
        ("result.json", b'{"messages": [{"id": 1, "text": "A post of ours"}]}'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_takes_what_the_reader_takes(name, content):
    assert [post.text for post in stream_posts(check(name, content))] == ["A post of ours"]


def test_a_file_that_cannot_be_answered_is_told_its_true_cause(saved):
    for name, content, cause in (
        ("a.csv", b"text\na\nb\nc\n", "up to 2 rows"),
        ("a.csv", b"", "a.csv is empty"),
        ("a.xlsx", b"", "a.xlsx is empty"),
        ("a.xlsx", workbook(), "a.xlsx is empty"),
        ("a.png", PICTURE, "picture"),
        ("a.xlsx", zipped("sheet.xml", " " * 100_001), "unpacks to more than 100,000 bytes"),
        ("a.ods", zipped("content.xml", " " * 100_001), "unpacks to more"),
        ("a.csv.gz", gzip.compress(b"text\n" + b"," * 100_000), "unpacks to more"),
        ("a.csv.gz", b"text\na\n", "not a .gz file"),
        (str(saved("text\non the server\n")), b"", "is empty"),
    ):
        with pytest.raises(ExistError) as caught:
            check(name, content, rows=2, file=10_000)
        assert cause in (message := caught.value.worded())
        assert not any(each in message for each in (" --", "zip file", "one of those")), message


def test_a_refusal_comes_before_any_work_with_the_columns_to_choose_from(served, held):
    response = send(served(held), TWO_OF_PROSE)
    assert (response.status_code, held.calls) == (422, [])
    samples = {each["name"]: each["sample"] for each in response.json()["columns"]}
    assert samples["text"].startswith("We walked")
    assert samples["comment_text"].startswith("What a lovely")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_a_small_file_that_fills_memory_costs_the_service_nothing(served):
    swollen = pa.DictionaryArray.from_arrays([0] * 2000, ["a post " * 150_000])
    client = served()
    response = send(client, parquet(swollen), "a.parquet")
    assert (response.status_code, "more memory" in response.text) == (422, True)
    assert outcome(send(client, parquet(["A post of ours"]), "a.parquet"))[1]["done"] == 1


def test_a_file_that_takes_too_long_to_read_is_given_up(served):
    response = send(served(seconds=0.05), MANY)
    assert (response.status_code, workers()) in ((422, []), (408, []))


def test_a_third_file_is_refused_and_one_whose_client_left_is_dropped(
    served, held, monkeypatch, tmp_path
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    client = served(held)
    with ExitStack() as streams:
        for _ in range(2):
            streams.enter_context(client.stream("POST", "/files?name=a.csv", content=MANY))
        wait_until(lambda: metric(client, "exist_queue_texts") == 2 * BATCH_TEXTS)
        assert send(client, "text\na\n").status_code == 503
        assert (len(workers()), [each.is_dir() for each in tmp_path.rglob("*")]) == (2, [True] * 2)
    wait_until(lambda: requests(client, "/files", 499) == 2)
    assert (workers(), [*tmp_path.iterdir()]) == ([], [])
    held.free.set()
    assert outcome(send(client, "text\na post\n"))[1]["done"] == 1
    assert [len(texts) for texts in held.calls] == [BATCH_TEXTS, BATCH_TEXTS, 1]


def test_a_failure_midway_ends_the_stream_with_an_error(served, held):
    held.free.set()
    answers, said = outcome(send(served(held), "text\npoison pill\n"))
    assert (answers, "failed" in said["error"]) == (b"", True)
