"""The header, the separator and the text's column, as the shape of a table shows them."""

import csv
import gzip
import io
import json
import sys
from zipfile import ZipFile

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from exist_ensemble import ExistError
from exist_ensemble.data.files.layout import ColumnError
from exist_ensemble.data.posts import open_input, read_input, stream_posts
from tests.data.reading import as_lines, layout_of, posts_in, read, texts_in

TEXTS = ["El ferry sale a las diez, creo.", "Mañana habrá música en la plaza", "Qué frío hace hoy"]
A, B, C = TEXTS
QUOTED = f'"{A}"'


@pytest.mark.parametrize(
    ("content", "line", "column"),
    [
        (f"day,kind,message\n1,photo,{QUOTED}\n2,text,{B}\n3,photo,{C}\n", 1, "message"),
        (f"autor;tipo;dicho\nana;texto;{A}\nbo;foto;{B}\ncy;post;{C}\n", 1, "dicho"),
        (f"Comentario;;\nFecha;Autor;Dicho\n1/3/24;a;{A}\n2/3/24;b;{B}\n3/3/24;c;{C}", 2, "Dicho"),
        (f"Comentario\nDicho;Autor\n{A};ana\n{B};bo\n{C};cy\n", 2, "Dicho"),
        (f"Fuente;Foro\nAño;2024\n\nid;texto\n1;{A}\n2;{B}\n3;{C}\n", 4, "texto"),
        (f"Informe, marzo\nComentario\n{A}\n{B}\n{C}\n", 2, "Comentario"),
        (f"Opinión\n{A}\n{B}\n{C}\n", 1, "Opinión"),
        (f"Marca temporal;¿Qué opinas de todo esto?\n1/3;{A}\n2/3;{B}\n3/3;{C}\n", 1, "¿Qué"),
        (f"text;caption\nphoto;{A}\nphoto;{B}\nphoto;{C}\n", 1, "caption"),
        (f"text;said\nphoto album;{A}\nphoto album;{B}\nphoto album;{C}\n", 1, "said"),
        (f"tweet;content\nx1;{A}\nx2;{B}\nx3;{C}\n", 1, "content"),
        (f"name;said\nAna María Ruiz;{A}\nBo van Dam;{B}\nCy Del Río;{C}\n", 1, "said"),
        (
            f"text;english\n{A};It leaves at ten\n{B};There will be music\n{C};It is cold\n",
            1,
            "text",
        ),
        (f"title;text\nA video title;{A}\nA video title;{B}\nA video title;{C}\n", 1, "text"),
        (f"id;text\n1;{A};\n2;{B};\n3;{C};\n", 1, "text"),
        (f",text\n0,{QUOTED}\n1,{B}\n2,{C}\n", 1, "text"),
    ],
)
def test_the_shape_shows_the_header_and_the_posts(saved, content, line, column):
    layout = layout_of(saved(content))
    assert texts_in(saved(content)) == TEXTS
    assert (layout.header_line, layout.text.split()[0], layout.first) == (line, column, A)


def test_a_post_that_says_comment_is_not_the_header(saved):
    assert texts_in(saved(f"Dicho\n{A}\ncomment\n{B}\n")) == [A, "comment", B]
    assert texts_in(saved("text\nmessage, received\nWell, well\n")) == [
        "message, received",
        "Well, well",
    ]


@pytest.mark.parametrize("content", [f"{A}\n{B}\n{C}\n", f"1;{A}\n2;{B}\n3;{C}\n"])
def test_a_first_post_is_not_taken_for_a_header(saved, content):
    with pytest.raises(ExistError, match="should have a header line"):
        read(saved(content))


@pytest.mark.parametrize("header", ["text;comment_text", "asked;answered"])
def test_two_columns_of_prose_get_a_question_with_a_sample_of_each(saved, header):
    file, (first, second) = saved(f"{header}\n{A};{B}\n{A};{C}\n"), header.split(";")
    with pytest.raises(ColumnError, match=f"--column text={second}") as caught:
        read(file)
    assert [*caught.value.candidates.items()] == [(second, B), (first, A)]
    assert texts_in(file, columns={"text": second}) == [B, C]


def test_a_title_and_its_body_are_one_post(saved):
    file = saved(f"Título;Texto\n{A};\n{B};{C}\n")
    assert texts_in(file) == [A, f"{B}\n\n{C}"]
    assert texts_in([{"title": A}, {"title": B, "body": C}]) == texts_in(file)
    assert texts_in(file, columns={"text": "texto"}) == ["", C]
    assert "text from 'Título' and 'Texto'" in layout_of(file).describe()


@pytest.mark.parametrize("rows", ["1,Well, no,\n2,Tea,\n", "1,Well, no,\n2,Tea, please,\n"])
def test_a_text_is_not_cut_at_its_comma(saved, rows):
    with pytest.raises(ExistError, match="line 2: expected 3 cells"):
        read(saved(f"id,text,tags\n{rows}"))


@pytest.mark.parametrize(
    "content",
    [
        '"id" "text"\n"1" 7 "She said \\"no\\" twice"\n"2" 8 "Tea"\n',
        '"id"\t"text"\n"a"\t7\t"She said \\"no\\" twice"\n"b"\t8\t"Tea"\n',
        '"id"\t"text"\n7\t"She said \\"no\\" twice"\n8\t"Tea"\n',
        '"","id","text"\n"1",7,"She said ""no"" twice"\n"2",8,"Tea"\n',
        'id\ttext\n1\t7\tShe said "no" twice\n2\t8\tTea\n',
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.tsv"])
def test_rs_tables(saved, content, name):
    assert read(saved(content, name)) == [("7", 'She said "no" twice'), ("8", "Tea")]


@pytest.mark.parametrize("last", ["0", ""])
@pytest.mark.parametrize("rows", [2, 300])
def test_a_post_id_that_does_not_tell_the_rows_apart_is_a_column(saved, last, rows):
    ids = [*map(str, range(rows)), last]
    posts = posts_in(saved("post_id,text\n" + "".join(f"{id_},Tea\n" for id_ in ids)))
    assert [(p.id, p.given["post_id"]) for p in posts] == [
        (str(n + 1), i) for n, i in enumerate(ids)
    ]


def test_an_id_that_excel_was_made_to_keep(saved):
    assert read(saved('id,text\n"=""1790000000000000101""",a\n')) == [("1790000000000000101", "a")]


@pytest.mark.parametrize(
    "name", ["ESP", "Español (España)", "Spanish; Castilian", "español latino"]
)
def test_names_for_spanish(name):
    assert posts_in([{"text": "a", "idioma": name}])[0].language == "es"


def test_an_ods_workbook(saved):
    rows = [("string", "id", "text"), ("float", "7", A)]
    cells = "".join(
        f'<table:table-row><table:table-cell office:value-type="{kind}" office:value="7">'
        f'<text:p>{first}</text:p></table:table-cell><table:table-cell office:value-type="string">'
        f"<text:p>{second}</text:p></table:table-cell></table:table-row>"
        for kind, first, second in rows
    ).replace('"string" office:value="7"', '"string"')
    with ZipFile(content := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<a><table:table table:name="S">{cells}</table:table></a>')
    assert read(saved(content.getvalue(), "a.ods")) == [("7", A)]


def test_a_second_sheet_with_text_is_named(tmp_path):
    book = Workbook()
    for sheet, rows in ((book.active, ["text", A]), (book.create_sheet("April"), ["Dicho", B])):
        for row in rows:
            sheet.append([row])
    book.save(tmp_path / "a.xlsx")
    assert "not 'April'" in layout_of(tmp_path / "a.xlsx").warnings[0]
    book.active["B1"] = book["April"]["B1"] = "Fecha"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ExistError, match="tables on the sheets"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("name", ["a.png", "a.csv", "a.xlsx"])
def test_a_picture_is_called_one(saved, name):
    with pytest.raises(ExistError, match="is a picture"):
        read(saved(b"\xff\xd8\xff\xe0\0\x10JFIF\0", name))


@pytest.mark.parametrize(
    ("name", "start", "piece"),
    [
        ("a.csv", "id,text\n", ","),
        ("a.csv", "id,text\n1,", "a"),
        ("a.csv", "id,text\n1,a\n", '"a\n",' + "b" * 1000 + ","),
        ("a.jsonl", '{"text": "a"}\n{"text": "', "a"),
        ("a.json", '[{"text": "', "a"),
    ],
    ids=range(5),
)
def test_an_oversized_row_is_refused_before_the_rest_is_read(saved, name, start, piece):
    row = gzip.compress((start + piece * (20_000_000 // len(piece))).encode(), 1)
    with pytest.raises(ExistError, match="over the limit"):
        read(saved(row + b"not gzip", f"{name}.gz"), keep_going=True)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_checking_and_answering_open_a_file_twice(saved, monkeypatch, name):
    monkeypatch.setattr("exist_ensemble.reading._SAMPLE_BYTES", 4096)
    rows = [{"post_id": n // 900, "text": A} for n in range(1000)]
    table = "post_id;text\n" + "".join(f"{n % 900};{A}\n" for n in range(1000))
    file, opened = saved(table if name == "a.csv" else as_lines(*rows), name), []
    sys.addaudithook(
        lambda event, args: event == "open" and opened.extend({str(args[0])} & {str(file)})
    )
    table = open_input(file, (), watch=lambda _: None)
    assert (table.count_rows(), len([*stream_posts(table)]), len(opened)) == (1000, 1000, 2)


def test_labels_may_start_late_in_json_lines(saved, monkeypatch):
    monkeypatch.setattr("exist_ensemble.reading._SAMPLE_BYTES", 4096)
    file = saved(as_lines(*[{"text": A}] * 1000, {"text": B, "task1": "sexist"}), "a.jsonl")
    assert "task1" in read_input(file).columns


WORDS = st.sampled_from(["el", "té", "ferry,", '"hoy"', "sale;", "text", "año", "🙄", "a|b", "12"])
POSTS = st.lists(WORDS, max_size=6).map(lambda words: " ".join(["ya lo dijo ella", *words]))
OTHERS = {
    "Fecha": lambda n: f"{n + 1}/03/2024",
    "tipo": lambda n: ("text", "foto", "Comentario")[n % 3],
    "post_id": lambda n: str(n // 2),
    "autor": lambda n: f"ana{n}",
    "etiquetas": lambda n: "",
}


@settings(max_examples=200, derandomize=True, deadline=None, phases=[Phase.generate])
@given(
    texts=st.lists(POSTS, min_size=2, max_size=8, unique=True),
    name=st.sampled_from(["text", "Comentario", "Opinión"]),
    others=st.lists(st.sampled_from([*OTHERS]), unique=True),
    place=st.integers(0, 5),
    delimiter=st.sampled_from(",;\t"),
    title=st.sampled_from([[], ["Comentario"], ["Informe de marzo"]]),
    style=st.sampled_from(["csv", "unquoted", "R", "list", "pandas"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_table_comes_back_whole_or_is_refused(
    tmp_path_factory, texts, name, others, place, delimiter, title, style, encoding
):
    header = [*others[:place], name, *others[place:]]
    rows = [[OTHERS[h](n) if h != name else t for h in header] for n, t in enumerate(texts)]
    above = [title + [""] * len(others)] if title and others else []
    if style == "csv":
        csv.writer(out := io.StringIO(), delimiter=delimiter).writerows([*above, header, *rows])
        content = out.getvalue()
    elif style == "unquoted":
        content = "".join(delimiter.join(row) + "\n" for row in [*above, header, *rows])
    elif style == "R":
        named = [header, *([str(n + 1), *row] for n, row in enumerate(rows))]
        quoted = ([json.dumps(cell, ensure_ascii=False) for cell in row] for row in named)
        content = "".join(delimiter.join(row) + "\n" for row in quoted)
    elif style == "list":
        content = json.dumps({"n": 1, "all": [dict(zip(header, r, strict=True)) for r in rows]})
    else:
        content = json.dumps({h: dict(enumerate(r[n] for r in rows)) for n, h in enumerate(header)})
    file = tmp_path_factory.getbasetemp() / (
        "any.json" if style in ("list", "pandas") else "any.csv"
    )
    file.write_bytes(content.encode(encoding))
    try:
        assert texts_in(file) == texts
    except ExistError:
        if style != "unquoted" or not any(delimiter in text for text in texts):
            raise
