"""The files of people who have never heard of EXIST."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook

from exist_ensemble import ExistError, Prediction, files
from exist_ensemble.data.columns import Layout
from exist_ensemble.data.posts import Post, posts_of, read_input
from exist_ensemble.data.records import as_spreadsheet_text
from exist_ensemble.submission.table import write_table


def read(source, **layout):
    return [(p.id, p.text) for p in posts_of(read_input(source, (), Layout(**layout)))]


def saved(tmp_path, content, name="posts.csv"):
    (tmp_path / name).write_text(content, encoding="utf-8", newline="")
    return tmp_path / name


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
def test_columns_are_found_or_named(tmp_path, header, columns):
    assert read(saved(tmp_path, f"{header}\n007,hello,no\n"), columns=columns) == [("007", "hello")]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({}, "'text' twice: 'body', 'comment'.*--column text=NAME"),
        ({"columns": {"text": "bdy"}}, "no 'bdy' column"),
        ({"columns": {"text": "body"}, "where": {"id": ["2"]}}, "No row of .* has '2' as its id"),
    ],
)
def test_an_unclear_layout_is_named(tmp_path, layout, message):
    with pytest.raises(ExistError, match=message):
        read(saved(tmp_path, "id,body,comment\n1,a,b\n"), **layout)


def test_chosen_rows_keep_their_numbers(tmp_path):
    file = saved(tmp_path, "text,Split\na,train\nb,Test \nc,dev\n")
    assert read(file, where={"split": ["test", "dev"]}) == [("2", "b"), ("3", "c")]


def test_a_text_file_is_one_text_a_line_unless_it_starts_with_a_header(tmp_path):
    texts = ['"Open, and\tnever closed', "comment", " x "]
    file = saved(tmp_path, "\r\n\r\n".join(texts), "posts.txt")
    assert read(file) == list(zip("123", texts, strict=True))
    assert read(saved(tmp_path, "My posts\nid\ttext\n9\ta\n", "table.txt")) == [("9", "a")]


def test_a_workbook_reads_as_it_looks(tmp_path):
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
    with pytest.raises(ExistError, match="not an xlsx workbook"):
        read(saved(tmp_path, "text\na\n", "renamed.xlsx"))


def test_a_data_frame_with_gaps():
    frame = pd.DataFrame({"ID": [1.0, 2.0], "Text": ["a", None], "lang": [None, "es"]})
    assert read(frame) == [("1", "a"), ("2", "")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ascii_letters", range(60, 66))
def test_the_encoding_is_right_wherever_the_sample_ends(
    tmp_path, monkeypatch, encoding, ascii_letters
):
    monkeypatch.setattr(files, "_SAMPLE_BYTES", 32)
    text = "a" * ascii_letters + ("ñ¿é’" if encoding == "cp1252" else "ñ🙄é🙄") * 20 + " end\n"
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert files.read_text(tmp_path / "a") == text


@given(
    texts=st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0"))
        | st.sampled_from(["NA", "=1+1", " @a", "a\rb", "_x000D_", "x005F_", "#N/A", "007"]),
        min_size=1,
        max_size=4,
    ),
    suffix=st.sampled_from([".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"]),
)
def test_any_kept_texts_come_back_with_one_prediction_each(tmp_path_factory, texts, suffix):
    folder, answer = tmp_path_factory.mktemp("any"), Prediction(language="en", labels={}, scores={})
    posts = [Post(str(n), text, "", "", given={"text": text}) for n, text in enumerate(texts)]
    [path] = write_table(folder / f"a{suffix}", [(p, answer) for p in posts], folder, keep=True)
    back = [text for _, text in read(path)]
    assert len(back) == len(texts)
    for text, found in zip(texts, back, strict=True):
        assert found in (text, as_spreadsheet_text(text) if suffix in (".csv", ".tsv") else text)
    if suffix == ".xlsx":
        assert all(cell.data_type != "f" for row in load_workbook(path).active for cell in row)
