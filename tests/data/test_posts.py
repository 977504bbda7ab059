import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exist_ensemble import ExistError
from exist_ensemble.data.files.cells import MAX_CELL_CHARACTERS
from exist_ensemble.data.labels.columns import check_hierarchy, read_labels
from exist_ensemble.data.posts import SAMPLES, posts_of, read_input, training_hash
from exist_ensemble.tasks import TASKS
from tests.tiny import write_rows

CLEAN = 'id,language,text\n01,es,¿Qué tal el otoño?\n02,en,"Fine; it’s cold, though"\n'
POSTS = [("01", "es", "¿Qué tal el otoño?"), ("02", "en", "Fine; it’s cold, though")]
SEMICOLONS = 'ID;Language;Text\r\n01;es;¿Qué tal el otoño?\r\n02;en;"Fine; it’s cold, though"\r\n'


def table(tmp_path, content, name="posts.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_input(tmp_path / name)


def read(tmp_path, content, name="posts.csv"):
    return [(p.id, p.language, p.text) for p in posts_of(table(tmp_path, content, name))]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("id,language,text", ' ID , "Lang",Text '),
        CLEAN.replace(",es,", ", ES-mx,").replace(",en,", ",English,"),
        "sep=;\r\n" + SEMICOLONS,
        ("Comentarios de octubre;;\r\n;;\r\n" + SEMICOLONS).encode("cp1252"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    assert read(tmp_path, content) == POSTS
    assert training_hash(table(tmp_path, content)) == training_hash(table(tmp_path, CLEAN))


@given(
    texts=st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0"))
        | st.sampled_from(["null", "NA", "None", '"', 'a "b"\tc\r\nd', "🙄🙄", "id,text\n"]),
        min_size=1,
        max_size=5,
    ),
    suffix=st.sampled_from([".csv", ".tsv", ".jsonl"]),
)
def test_any_texts_come_back_unchanged(tmp_path_factory, texts, suffix):
    path = tmp_path_factory.mktemp("any") / f"posts{suffix}"
    if suffix == ".jsonl":
        lines = (json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
        path.write_bytes("".join(lines).encode())
    else:
        write_rows(path, enumerate(texts), header=["id", "text"])
    assert [post.text for post in posts_of(read_input(path))] == texts


def test_rows_without_ids_are_numbered(tmp_path):
    assert read(tmp_path, "text\nfirst\nsecond\n") == [("1", "", "first"), ("2", "", "second")]


def test_the_2022_layout(tmp_path):
    content = "text_case\tid\tsource\tlanguage\ttext\r\nEXIST2022\t0\ttwitter\ten\thello\r\n"
    [post] = posts_of(table(tmp_path, content, "test.tsv"))
    assert (post.test_case, post.id, post.text) == ("EXIST2022", "0", "hello")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,text\n\n", "is empty"),
        ("id,words\n1,a\n", "no 'text' column; its columns are 'id', 'words'.* text=words"),
        ("1,a\n2,b\n", "should have a header line"),
        ("text,Text\na,b\n", "'text' twice"),
        ('id,text\n7,"a\nb"\n7,c\n', "line 4: duplicate id '7', first used on line 2"),
        ("id,text\n,a\n", "line 2: expected an id"),
        ('id,text\n"a\tb",c\n', "line 2: expected an id"),
        ("Title\nid,text\n1,a,b\n", "line 3: expected 2 cells .* found 3"),
        ("id,text\n1,a\n2\n", "line 3: expected 2 cells .* found 1"),
        ('id,text\n1,"open\n2,b\n', "line 2: a cell opens with a quote"),
        ('id,text\n1,"Hi" she said\n', "line 2: a cell opens with a quote"),
        (b"PK\x03\x04\0\0", "not a text table"),
        (b"id,text\n1,\x81\x8d\n", "not text in UTF-8"),
        pytest.param("text\n" + "a" * (MAX_CELL_CHARACTERS + 1), "line 2: .* 1,000,000", id="huge"),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, content, message):
    with pytest.raises(ExistError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "line",
    [
        "nonsense",
        "[1]",
        '{"id": 2}',
        '{"text": ["a"]}',
        pytest.param("[" * 100_000, id="deep"),
        pytest.param(json.dumps({"text": "a" * (MAX_CELL_CHARACTERS + 1)}), id="huge"),
    ],
)
def test_a_bad_json_line_is_named(tmp_path, line):
    with pytest.raises(ExistError, match="line 2"):
        read(tmp_path, '{"text": "a"}\n' + line, "posts.jsonl")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ExistError, match=r"Cannot read .*absent\.tsv: No such file"):
        read_input(tmp_path / "absent.tsv")


def test_labels_as_people_type_them(tmp_path):
    labelled = table(tmp_path, "text,Task 1,TASK2\na,Non sexist,\nb, SEXIST ,Sexual_Violence\n")
    assert read_labels(labelled, TASKS["task1"]) == ["non-sexist", "sexist"]
    assert read_labels(labelled, TASKS["task2"]) == ["non-sexist", "sexual-violence"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("sexist,objectifcation", "line 2: unknown task2 label 'objectifcation'. Did you mean 'ob"),
        ("sexist,non-sexist", "line 2: task2 is 'non-sexist', but task1 is 'sexist'"),
        ("non-sexist,objectification", "line 2: task2 is 'objectification', but task1 is"),
    ],
)
def test_a_bad_label_gets_its_line(tmp_path, row, message):
    with pytest.raises(ExistError, match=message):
        check_hierarchy(table(tmp_path, f"text,task1,task2\na,{row}\n"), TASKS["task2"])


def test_the_sample_covers_every_class_and_shares_no_text_with_its_test_file():
    texts = Counter()
    for path in (SAMPLES["ensemble"] / name for name in ("train.tsv", "test.tsv")):
        sample = read_input(path)
        posts, labels = posts_of(sample), read_labels(sample, TASKS["task2"])
        assert len(set(zip((post.language for post in posts), labels, strict=True))) == 12
        texts.update(post.text for post in posts)
    assert max(texts.values()) == 1
