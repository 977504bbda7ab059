"""The files of people who have never heard of EXIST."""

import pandas as pd
import pytest
from openpyxl import Workbook

from exist_ensemble import ExistError, reading
from tests.data.reading import read


def workbook(tmp_path, *sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.worksheets[-1]["B4"].number_format = "000"
    book.save(tmp_path / "posts.xlsx")
    return tmp_path / "posts.xlsx"


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Tweet ID,Tweet,x", {}),
        ("id,Comentario,x", {}),
        ("id,post,content", {}),
        ("Nº,Opinión,text", {"id": "nº", "text": "Opinio\u0301n"}),
    ],
)
def test_columns_are_found_or_named(saved, header, columns):
    assert read(saved(f"{header}\n007,hello,no\n"), columns=columns) == [("007", "hello")]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({}, "any of 'body', 'comment'.*--column text=body"),
        ({"columns": {"text": "bdy"}}, "no 'bdy' column"),
        ({"columns": {"text": "body"}, "where": {"id": ["2"]}}, "No row of .* has '2' as its id"),
    ],
)
def test_an_unclear_layout_is_named(saved, layout, message):
    with pytest.raises(ExistError, match=message):
        read(saved("id,body,comment\n1,a,b\n"), **layout)


def test_chosen_rows_keep_their_numbers(saved):
    file = saved("text,Split\na,train\nb,Test \nc,dev\n")
    assert read(file, where={"split": ["test", "dev"]}) == [("2", "b"), ("3", "c")]


def test_a_text_file_is_one_text_a_line_unless_it_starts_with_a_header(saved):
    texts = ['"Open, and\tnever closed', "comment", " x "]
    file = saved("\r\n\r\n".join(texts), "posts.txt")
    assert read(file) == list(zip("135", texts, strict=True))
    assert read(saved("My posts\nid\ttext\n9\ta\n", "table.txt")) == [("9", "a")]


def test_a_workbook_reads_as_it_looks(tmp_path, saved):
    rows = [
        ["October"],
        [],
        [None, "ID", "Text"],
        [None, 7, "=1+1"],
        [],
        [None, 8.0, 5],
        [None, "x"],
    ]
    wanted = [("007", "=1+1"), ("8", "5"), ("x", "")]
    assert read(workbook(tmp_path, [["Notes"]], rows)) == wanted
    with pytest.raises(ExistError, match="tables on the sheets"):
        read(workbook(tmp_path, rows, rows))
    with pytest.raises(ExistError, match="cannot be read as an xlsx workbook"):
        read(saved("text\na\n", "renamed.xlsx"))


def test_a_data_frame_with_gaps():
    frame = pd.DataFrame({"ID": [1.0, 2.0], "Text": ["a", None], "lang": [None, "es"]})
    assert read(frame) == [("1", "a"), ("2", "")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ascii_letters", range(60, 66))
def test_the_encoding_is_right_wherever_the_sample_ends(
    tmp_path, monkeypatch, encoding, ascii_letters
):
    monkeypatch.setattr(reading, "_SAMPLE_BYTES", 32)
    text = "a" * ascii_letters + ("ñ¿é’" if encoding == "cp1252" else "ñ🙄é🙄") * 20 + " end\n"
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert reading.read_text(tmp_path / "a") == text
