"""Files that could be read wrongly with no sign of it."""

import pyarrow as pa
import pyarrow.parquet
import pytest
from openpyxl import Workbook

from exist_ensemble import ExistError
from tests.data.reading import as_lines, layout_of, posts_in, read

MERGED = 'id\ttext\n1\t"Well, said Ana\n2\tTea\n3\tA plank of 12"\n4\tBoats\n'


def parquet(tmp_path, **columns):
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    return tmp_path / "a.parquet"


@pytest.mark.parametrize("good", ["El niño", "Привет", "🙄"])
@pytest.mark.parametrize("bad", [b"caf\xe9", "sí🙄".encode()[:-2]])
def test_a_bad_byte_spoils_no_other_row(saved, good, bad):
    assert posts_in(saved(b"id,text\n1," + bad + f"\n2,{good}\n".encode()))[1].text == good


@pytest.mark.parametrize("start", [b"id,text\n1,\x81\n", b"\xef\xbb\xbfid,text\n1,\xe9\n"])
def test_a_byte_of_no_encoding_costs_its_own_line(saved, start):
    file = saved(start + "2,El niño\n".encode())
    with pytest.raises(ExistError, match=r"line 2: .* not text in UTF-8"):
        read(file)
    first, second = posts_in(file, keep_going=True)
    assert (bool(first.fault), second.text, second.fault) == (True, "El niño", "")


def test_windows_1252_that_looks_like_utf_8_in_one_place(saved):
    texts = ["SÍ…", "¿Qué tal el otoño?", "Mañana habrá música"]
    assert [text for _, text in read(saved("\n".join(texts).encode("cp1252"), "a.txt"))] == texts


def test_quotes_that_may_merge_rows_get_a_question(saved):
    file = saved(MERGED, "a.tsv")
    with pytest.raises(ExistError, match=r"line 2: .* 3 rows may be one.* --no-quotes"):
        read(file)
    assert read(file, quotes=False) == [tuple(row.split("\t")) for row in MERGED.splitlines()[1:]]
    assert [id_ for id_, _ in read(file, quotes=True)] == ["1", "4"]


def test_a_quote_that_cannot_be_a_tab_separated_cells_is_text(saved):
    texts = ['"Well" said Ana', '"Never closed', "Tea", 'She said "no" twice']
    rows = "".join(f"{n}\t{text}\ten\n" for n, text in enumerate(texts))
    assert [text for _, text in read(saved(f"id\ttext\tlang\n{rows}", "a.tsv"))] == texts


def test_blank_lines_and_empty_texts_do_not_shift_the_numbers(saved):
    assert read(saved("Tea\n\nBoats\n  \nRain", "a.txt")) == [
        ("1", "Tea"),
        ("3", "Boats"),
        ("5", "Rain"),
    ]
    assert read(saved('text\nTea\n""\n\nRain\n')) == [("1", "Tea"), ("2", ""), ("4", "Rain")]
    assert read(saved("text,lang\nTea,en\n,\n\n,es\n")) == [("1", "Tea"), ("2", "")]


def test_bytes_in_parquet_are_text(tmp_path):
    assert read(parquet(tmp_path, id=[b"7"], text=["otoño".encode()])) == [("7", "otoño")]
    with pytest.raises(ExistError, match=r"line 1: .* not text"):
        read(parquet(tmp_path, text=[b"\xff"]))


def test_rounded_ids_get_a_warning(tmp_path, saved):
    book = Workbook()
    for row in (["id", "text"], [1234567890123450000, "a"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    floats = parquet(tmp_path, id=[float(2**53 + 2)], text=["a"])
    for file in (tmp_path / "a.xlsx", floats, saved("id;text\n1,23457E+18;a\n")):
        assert "were rounded" in layout_of(file).warnings[0]
    whole = parquet(tmp_path, id=[2**60], text=["a"])
    assert (read(whole), layout_of(whole).warnings) == ([(str(2**60), "a")], ())


@pytest.mark.parametrize("name", ["a.json", "a.txt", "a.csv", "a.log", "a"])
def test_json_is_known_by_its_content(saved, name):
    rows = [{"id": "a", "text": "Tea"}, {"id": "b", "text": "Boats"}]
    array = "[\n" + as_lines(*rows).replace("\n", ",\n", 1) + "]"
    for content in (as_lines(*rows), array):
        assert read(saved(content, name)) == [("a", "Tea"), ("b", "Boats")]


def test_texts_that_start_like_json_stay_texts(saved):
    texts = ["[removed]", "{sigh} rain again"]
    assert [text for _, text in read(saved("\n".join(texts), "a.txt"))] == texts


@pytest.mark.parametrize(
    ("content", "message", "column", "text"),
    [
        ("post,comment\nWe open soon,Good luck\n", "any of 'post', 'comment'", "comment", "Good"),
        ("text,content\nTea time,Good luck\n", "any of 'text', 'content'", "2", "Good"),
        (
            "text,words\n17,Good luck\n2.5,Tea\n",
            "only numbers.* 'words', as in 'Good luck'",
            "text",
            "17",
        ),
    ],
)
def test_a_doubtful_text_column_gets_a_question(saved, content, message, column, text):
    with pytest.raises(ExistError, match=f"{message}.* --column text="):
        read(saved(content))
    assert read(saved(content), columns={"text": column})[0][1].startswith(text)


@pytest.mark.parametrize("code", ["und", "ZXX", "qme", "art", "unknown", "N/A"])
def test_an_undetermined_language_is_unmarked(code):
    assert posts_in([{"text": "a", "lang": code}])[0].language == ""


@pytest.mark.parametrize("header", ["language", "Lang", "idioma"])
def test_the_language_column_can_be_turned_off(header):
    assert posts_in([{"text": "a", header: "fr"}], columns={"language": ""})[0].language == ""


def test_a_very_wide_table_is_read(saved):
    """It would take minutes if each header were compared with all the others."""
    header = ",".join(f"c{n % 50_000}" for n in range(60_000))
    assert read(saved(f"{header},text\n{',' * 60_000}Tea\n")) == [("1", "Tea")]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_file_with_no_header(saved, delimiter):
    file = saved('7|"Tea, please; now"|en\n8|Boats|es\n'.replace("|", delimiter))
    wanted = [("7", "Tea, please; now"), ("8", "Boats")]
    assert read(file, header=False, columns={"id": "1", "text": "2"}) == wanted
    with pytest.raises(ExistError, match="3 columns and no header"):
        read(file, header=False)
    with pytest.raises(ExistError, match="--no-header"):
        read(file)
    assert read(saved("text\nTea\n"), header=False) == [("1", "text"), ("2", "Tea")]


@pytest.mark.parametrize(
    ("name", "content", "faults"),
    [
        ("a.csv", 'id,text\n1,a\n2,b,c\n3,"d\n4,e\n,f\n1,g\n5,h', "- cells quote - id duplicate -"),
        ("a.jsonl", '{"text": "a"\n{"text": "b"}\n{}\n{"text": [1]}', "JSON - 'text' value"),
    ],
)
def test_a_table_that_keeps_going_has_each_faulty_row_in_its_place(saved, name, content, faults):
    posts = posts_in(saved(content, name), keep_going=True)
    for post, cause in zip(posts, faults.split(), strict=True):
        assert cause in (post.fault or "-")
        assert bool(post.fault) == (cause != "-")
