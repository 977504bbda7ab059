import pytest

from exist_ensemble import ExistError
from exist_ensemble.data.posts import SAMPLES, posts_of, read_input
from exist_ensemble.data.text import detection
from exist_ensemble.data.text.detection import detect, detect_language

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


FOREIGN = {  # model-written, and not used to choose the thresholds
    "pt": "as mulheres não sabem dirigir, deviam ficar em casa kkkkk",
    "pt, without accents": "vc nao vai acreditar no que ela falou ontem na festa",
    "it": "le donne non capiscono niente di calcio, lasciate perdere",
    "ca": "avui he anat al mercat amb la meva germana i plovia",
    "gl": "as mulleres non saben conducir, mellor que queden na casa",
    "eu": "gaur goizean mendira joan gara eta oso ondo pasatu dugu",
    "fr": "@marie franchement les filles devraient rester à la maison #honte",
    "de": "FRAUEN GEHÖREN IN DIE KÜCHE UND NICHT IN DIE POLITIK",
    "nl": "ik heb echt geen zin om morgen weer te gaan werken",
    "ro": "nu mai pot cu vremea asta, ploua de trei zile",
    "tl": "grabe ang init ngayon dito sa amin hindi ako makatulog",
    "sw": "leo nimefurahi sana kukutana na marafiki zangu wa zamani",
    "tr": "bugün hava çok güzel ama ben evde oturuyorum yine",
    "ja": "女は黙って家にいればいい https://example.org/a",
    "ar": "الجو جميل اليوم وسنذهب إلى البحر مع الأصدقاء",
    "hi": "आज मौसम बहुत अच्छा है और हम बाहर जा रहे हैं",
    "ru, with a brand": "купил новый iPhone Pro Max и очень доволен камерой",
}


@pytest.mark.parametrize("text", FOREIGN.values(), ids=FOREIGN)
def test_a_post_of_eight_words_in_a_near_or_a_far_language_is_foreign(text):
    assert detect(text, BOTH).is_foreign


@pytest.mark.parametrize(
    "text",
    [
        "jajajajaja jsjsjsjs q wena la mina xdddd",
        "tiaaaa nooooo puedooo massss contigooo",
        "q u é  v e r g ü e n z a",
        "bonito día en Sant Feliu #bondia #estiu #platja pic.example.com/zkqwv",
        "omg amiga that dress is divine, te queda súper bien",
        "idk bruh she kinda sus ngl fr fr",
        "mujer tenía que ser",
    ],
)
def test_slang_hashtags_and_a_mix_of_the_runs_languages_are_not_foreign(text):
    assert not detect(text, BOTH).is_foreign


def test_what_is_foreign_depends_on_the_run():
    spanish = "no sé por qué siempre llegas tarde a todas partes"
    assert detect(spanish, ("en",)).is_foreign
    assert not detect(FOREIGN["pt"], (*BOTH, "pt")).is_foreign


def test_py3langid_knows_every_language_that_a_run_can_detect():
    assert {*detection._profile_files()} <= {*detection._identifier().labels}
    assert not {*detection._profile_files()} & {*detection._NOT_RIVALS}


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
