import pytest

from exist_ensemble.data.text.normalise import normalise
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
        ("@ana.example.org, @bo.com y @cy.Look", "@user, @user y @user.Look"),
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


@pytest.mark.parametrize(
    ("styled", "plain"),
    [
        ("𝐭𝐞𝐚 𝓽𝓮𝓪 ｔｅａ ⓣⓔⓐ ᴛᴇᴀ 🆃🅴🅰", "tea tea tea tea tea TEA"),
        ("t\u200be\u00ada\ufeff \u202et\u0336e\u0336a\u0332 ❤\ufe0f", "tea tea ❤"),
        ("it’s “it´s” 𝐧\u0303", "it's \"it's\" ñ"),
        ("@ana@social.example.org, @bo-b.bsky.social. ＠cy", "@user, @user. @user"),
    ],
)
def test_plain_forms_are_the_default_and_can_be_left(styled, plain):
    assert normalise(styled, Normalisation()) == plain
    assert normalise(styled, Normalisation(plain_forms=False)) != plain


@pytest.mark.parametrize("plain_forms", [True, False])
def test_a_pile_of_accents_is_cut_and_a_row_of_emoji_is_not(plain_forms):
    rules = Normalisation(plain_forms=plain_forms)
    piled = normalise("q" + "\u0301\u0316" * 100_000 + "🙄" * 40, rules)
    assert piled == "q" + "\u0316" * 15 + "\u0301" * 15 + "🙄" * 40
