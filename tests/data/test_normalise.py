import pytest

from exist_ensemble.data.normalise import normalise
from exist_ensemble.recipe import Normalisation, load_recipe


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("@ana_1 @bo look https://example.org/a?b=1", "@user @user look URL"),
        ("glued.HTTP://example.org/@ana www.example.org", "glued. URL URL"),
        ("hola a tod@s, ana@example.org", "hola a tod@s, ana@example.org"),
        ("a &amp; b &gt; c&not", "a & b > c&not"),
        ("man\u0303ana\n\t si\u0301 ", "mañana sí"),
        ("cut \ud83d", "cut"),
        ("🙄", "🙄"),
    ],
)
def test_normalise(text, wanted):
    assert normalise(text, Normalisation()) == wanted


def test_the_tokens_are_literal_and_mentions_can_merge():
    rules = Normalisation(mention=r"\1", url="@link", merge_mentions=True)
    assert normalise("@a @b@c hi @d http://example.org", rules) == r"\1 hi \1 @link"


def test_robertuito_gets_the_text_that_it_was_pretrained_on():
    rules = load_recipe("best-gpu").members["robertuito"].normalisation
    assert normalise("@a @b_c #DíaFeliz🙄 nº #1 https://t.co/x#y", rules) == (
        "@usuario @usuario hashtag Día Feliz emoji cara con ojos en blanco emoji nº #1 url"
    )
