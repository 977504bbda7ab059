import pytest

from exist_ensemble.data.files.repairs import repaired
from tests.data.reading import posts_in, texts_in

CLEAN = "¿Qué tal el día? Así es 😂"


@pytest.mark.parametrize(
    "wrapped",
    [
        CLEAN.encode().decode("latin-1"),
        CLEAN.encode().decode("cp1252"),
        CLEAN.encode().decode("cp1252").replace("\xad", ""),
        repr(CLEAN.encode()),
        "".join(
            c if c.isascii() else f"<U+{ord(c):0{8 if ord(c) > 65535 else 4}X}>" for c in CLEAN
        ),
        CLEAN.replace("😂", "<U+D83D><U+DE02>"),
        CLEAN.replace("😂", "<ed><a0><bd><ed><b8><82>"),
        CLEAN.replace("😂", "<f0><U+009F><U+0098><U+0082>"),
        '<p>&iquest;Qué tal el <a href="x?a=1&amp;b" rel="tag">día</a>? <b>Así</b> es 😂</p>',
    ],
)
def test_wrapping_is_taken_off(wrapped):
    assert repaired(wrapped) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN, "qué¡¡ SÍ… AQUÍ”", "SÃO PAULO", "está¿no?", "Привет 你好", "b'cause I say so"),
        *("I <3 you > tea", "a <b>bold</b> claim &amp; more", "use <br> or <p> here", " <sigh> "),
    ],
)
def test_a_clean_text_is_never_changed(text):
    assert texts_in([text]) == [text]


def test_list_items_stay_apart():
    assert repaired("<p>Tea</p><ul><li>green</li><li>black</li></ul>") == "Tea\ngreen\nblack"


def test_a_column_with_many_tags_is_html_throughout():
    assert texts_in(["a<br>b", "<b>c</b>", "it&#39;s &lt;b&gt;"]) == ["a\nb", "c", "it's <b>"]


def test_garbled_names_are_repaired_too():
    rows = [{"sender": "JosÃ©", "text": text} for text in ("Tea", "TÃ©")]
    assert [(p.given["sender"], p.text) for p in posts_in(rows)] == [
        ("José", "Tea"),
        ("José", "Té"),
    ]
