import pytest

from exist_ensemble import ExistError
from exist_ensemble.data.detection import detect, detect_language
from exist_ensemble.data.posts import SAMPLES, posts_of, read_input

BOTH = ("en", "es")


def test_detection_is_right_on_the_sample():
    posts = posts_of(read_input(SAMPLES["ensemble"] / "train.tsv"))
    right = sum(detect_language(post.text, BOTH) == post.language for post in posts)
    assert right / len(posts) >= 0.98


@pytest.mark.parametrize("text", ["no", "a real hotel", "final general"])
def test_an_ambiguous_text_always_gets_one_answer(text):
    assert len({detect_language(text, BOTH) for _ in range(30)}) == 1


@pytest.mark.parametrize(
    "text", ["qué bonita casa", "NO PUEDO CREER LO QUE DICE", "@the_weather_watch hola amiga"]
)
def test_short_or_shouted_spanish_is_spanish(text):
    assert detect_language(text, BOTH) == "es"


@pytest.mark.parametrize(
    ("language", "texts"),
    [("es", "buenas, te quiero, ya voy, jajaja, no sé"), ("en", "so cute, miss you, lmao, no way")],
)
def test_a_word_or_two_of_chat(language, texts):
    assert {detect_language(text, BOTH) for text in texts.split(", ")} == {language}


@pytest.mark.parametrize(
    "text",
    [
        "nous avons beaucoup aimé cette journée",
        "das Wetter ist heute wirklich schön",
        "今天天气很好",
        "сегодня идёт дождь",
    ],
)
def test_a_clearly_foreign_text_is_known(text):
    assert detect(text, BOTH).is_foreign
    assert detect(text, ("en",)).is_foreign


def test_the_runs_own_languages_are_not_foreign():
    texts = [post.text for post in posts_of(read_input(SAMPLES["ensemble"] / "train.tsv"))]
    assert not any(detect(t, BOTH).is_foreign for t in [*texts, "", "🙄", "ｓｏ ｎｉｃｅ", "café"])
    assert detect("今天天气很好", ("en", "zh")) == detect("我们的", ("zh", "en"))


def test_only_the_runs_languages_are_chosen():
    text = "nous avons beaucoup aimé cette journée"
    assert detect_language(text, BOTH) in BOTH
    assert detect_language(text, (*BOTH, "fr")) == "fr"


@pytest.mark.parametrize(
    "text", ["", "@someone", "https://example.org/hola", "🙄🙄", "123", "你好"]
)
def test_a_text_without_words_goes_to_the_first_language(text):
    assert detect_language(text, ("en", "es")) == "en"
    assert detect_language(text, ("es", "en")) == "es"


def test_a_language_that_langdetect_lacks_needs_a_column():
    with pytest.raises(ExistError, match="cannot recognise 'eu'"):
        detect_language("kaixo", ("es", "eu"))
