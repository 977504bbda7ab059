"""A spreadsheet, through the route that the page uses."""

import csv
import json
from base64 import b64decode
from contextlib import ExitStack
from io import BytesIO, StringIO
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook, load_workbook

from exist_ensemble.serve.batcher import BATCH_TEXTS
from tests.serve.conftest import metric, wait_until

MANY = "text\n" + "a post\n" * 10 * BATCH_TEXTS


def send(client, content, name="posts.csv", **options):
    return client.post("/files", params={"name": name} | options, content=content)


def outcome(response):
    events = [json.loads(line) for line in response.text.splitlines()]
    return b"".join(b64decode(event.get("data", "")) for event in events), events[-1]


def test_the_answers_are_the_commands(served, counted, command, saved, tmp_path):
    rows = "".join(f"{n};=alpha, año {n}\r\n" for n in range(300))
    content = f"Mi hoja\r\n\r\nID;Texto\r\n{rows}".encode("cp1252")
    flags = ("--run", run := counted(), "--keep-columns", "--keep-going")
    command("predict", saved(content), *flags, "--out", tmp_path / "out.csv")
    answers, last = outcome(send(served(run=run, queue=1), content, "HOJA.CSV", to="csv"))
    assert answers == (tmp_path / "out.csv").read_bytes()
    assert last == {"rows": 300, "done": 300, "notes": []}


def test_a_workbook_comes_back_with_its_columns_as_text(served):
    book = Workbook()
    for row in (["Who", "Said"], ["Ana", "=1+1"], ["Eva", "Hoy llueve en Madrid"]):
        book.active.append(row)
    book.save(content := BytesIO())
    client = served()
    refused = send(client, content.getvalue(), "a.xlsx").json()["error"]
    assert "the field 'Column'" in refused
    assert "--" not in refused
    answers, _ = outcome(send(client, content.getvalue(), "a.xlsx", column="said"))
    header, *rows = load_workbook(BytesIO(answers)).active.rows
    assert [cell.value for cell in header[-2:]] == ["Who", "Said"]
    assert [(row[1].value, row[-1].data_type) for row in rows] == [("en", "s"), ("es", "s")]


def test_a_faulty_row_is_told_to_its_sender_and_not_logged(served, caplog):
    content = "id,text,language\n1,hello,en\n2,bonjour,fr\n1.2E+17,hola,\n"
    answers, last = outcome(send(served(), content, to="csv"))
    rows = list(csv.DictReader(StringIO(answers.decode())))
    assert [bool(row["sexist"]) for row in rows] == [True, False, True]
    assert rows[1]["unanswered"].startswith("posts.csv, line 3: the language 'fr'")
    assert ["rounded" in last["notes"][0], "1 of 3 rows" in last["notes"][1]] == [True, True]
    assert not [each for each in caplog.records if each.name == "exist_ensemble"]


def test_a_rows_fault_names_no_flag_and_a_huge_text_is_one(served):
    content = f'id\ttext\n1\ta\n1\tb\n2\t{"a" * 101}\n3\t"c\n4\td\n5\te"\n'
    answers, _ = outcome(send(served(body=100), content, "a.tsv", to="csv"))
    faults = [row["unanswered"] for row in csv.DictReader(StringIO(answers.decode()))]
    endings = ["", "its own id.", "100 characters.", "may be one."]
    assert all(map(str.endswith, faults, endings)), faults
    assert "--" not in "".join(faults)


def test_a_file_that_cannot_be_answered_is_refused_before_any_prediction(served, held, saved):
    with ZipFile(swollen := BytesIO(), "w", ZIP_DEFLATED) as book:
        book.writestr("sheet.xml", " " * 20_000)
    client = served(held, rows=2, file=1000)
    for name, content, cause in (
        ("a.csv", "text\na\nb\nc\n", "up to 2 rows"),
        ("a.csv", "", "a.csv is empty"),
        ("a.xls", "text\na\n", "ends in one of '.xlsx'"),
        ("a.csv.gz", "text\na\n", "ends in one of"),
        ("a.xlsx", "text\na\n", "not an xlsx workbook"),
        ("a.xlsx", swollen.getvalue(), "unzips to more than 10,000 bytes"),
        (str(saved("text\non the server\n")), "", "is empty"),
    ):
        response = send(client, content, name)
        assert (response.status_code, cause in response.json()["error"]) == (422, True), cause
    assert not held.calls


def test_a_third_file_is_refused_and_one_whose_client_left_is_dropped(served, held):
    client = served(held)
    with ExitStack() as streams:
        for _ in range(2):
            streams.enter_context(client.stream("POST", "/files?name=a.csv", content=MANY))
        wait_until(lambda: metric(client, "exist_queue_texts") == 2 * BATCH_TEXTS)
        assert send(client, "text\na\n").status_code == 503
    wait_until(lambda: metric(client, 'exist_requests_total{route="/files",status="200"}') == 2)
    held.free.set()
    assert outcome(send(client, "text\na\n"))[1]["done"] == 1
    assert [len(texts) for texts in held.calls] == [BATCH_TEXTS, BATCH_TEXTS, 1]


def test_a_failure_midway_ends_the_stream_with_an_error(served, held):
    held.free.set()
    answers, last = outcome(send(served(held), "text\npoison pill\n"))
    assert (answers, "failed" in last["error"]) == (b"", True)
