"""The text that members see."""

import re
import unicodedata
from functools import lru_cache, partial
from itertools import groupby, islice

from exist_ensemble.data.files.repairs import unescaped
from exist_ensemble.recipe import Normalisation

# Scraped posts often glue a link to the word before it, so a scheme needs no boundary.
_URL = re.compile(r"(?:https?://|\bwww\.)\S+", re.IGNORECASE)
# An @ inside a word is an e-mail address, or Spanish inclusive spelling as in "tod@s".
_MENTION = re.compile(r"(?<!\w)(?:@\w+)+")
_MENTIONS = re.compile(r"(?<!\w)@\w+(?:\s*@\w+)*")
_HALF_EMOJI = re.compile("[\ud800-\udfff]")  # JSON can hold these; tokenisers cannot
_HASHTAG = re.compile(r"(?<!\w)#(\d*[^\W\d]\w*)")
_CAMEL = re.compile(r"(?<=[a-záéíóúñ\d])(?=[A-ZÁÉÍÓÚÑ])|_")
# The server's name in a handle of the fediverse, or the domain that is one of Bluesky. A single
# full stop may only lack its space, so the ending must then be a common one.
_SERVER = re.compile(
    r"(?<!\w)(@\w++)(?:@[\w-]++(?:\.[\w-]++)+"
    r"|[\w-]*+(?:(?:\.[a-z\d-]++){1,8}\.[a-z]{2,}|\.(?:com|org|net|social|app|dev|io|info))\b)"
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_STYLED = re.compile(r"(?:LATIN LETTER SMALL CAPITAL|NEGATIVE \w+ LATIN CAPITAL LETTER) ([A-Z])")
_INVISIBLE = re.compile(r"VARIATION SELECTOR|GRAPHEME JOINER|HANGUL .*FILLER|OVERLAY$|LOW LINE$")
_OWN_FORMS = {"º": "º", "ª": "ª"}  # NFKC would make "no" of "nº"
_OWN_FORMS |= dict.fromkeys("\u2018\u2019\u00b4", "'") | dict.fromkeys("\u201c\u201d", '"')
_MAX_MARKS = 30  # on one letter, as in Unicode's stream-safe format. NFC is quadratic in them
_MAY_BE_MARKS = re.compile(rf"[^\w\x00-\x7f]{{{_MAX_MARKS + 1},}}")
WORDS_ONLY = Normalisation(mention="", url="")
# The splits of saved runs depend on which posts count as copies.
WORDS_AS_TYPED = Normalisation(mention="", url="", plain_forms=False)


def normalise(text: str, rules: Normalisation) -> str:
    """Compose accents, undo HTML escapes, and turn links and mentions into tokens."""
    text = unescaped(_HALF_EMOJI.sub("", text))
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda c: _plain(c[0]), text) if rules.plain_forms else text
        text = unicodedata.normalize("NFC", _MAY_BE_MARKS.sub(_with_fewer_marks, text))
    text = _SERVER.sub(r"\1", text) if rules.plain_forms and "@" in text else text
    mention = _MENTIONS if rules.merge_mentions else _MENTION
    pieces = (mention.sub(lambda _: rules.mention, piece) for piece in _URL.split(text))
    text = f" {rules.url} ".join(pieces)
    if rules.hashtag is not None:
        text = _HASHTAG.sub(lambda tag: f"{rules.hashtag} {_CAMEL.sub(' ', tag[1])}", text)
    if rules.emoji_names:
        from emoji import demojize, replace_emoji

        name = partial(demojize, delimiters=(" emoji ", " emoji "), language=rules.emoji_names)
        text = replace_emoji(text, lambda emoji, _: name(emoji).replace("_", " "))
    return " ".join(text.split())


def wording(text: str) -> str:
    """What copies of a post have in common: its words, whatever their case and punctuation."""
    plain = normalise(text, WORDS_AS_TYPED).casefold()
    return " ".join(re.findall(r"\w+", plain)) or plain


@lru_cache(2**14)
def _plain(character: str) -> str:
    """A styled letter's own form, and nothing for what is unseen or only strikes through."""
    name, category = unicodedata.name(character, ""), unicodedata.category(character)
    if category == "Cf" or (category in ("Mn", "Lo") and _INVISIBLE.search(name)):
        return ""
    if styled := _STYLED.fullmatch(name):
        return styled[1].lower() if "SMALL" in name else styled[1]
    return _OWN_FORMS.get(character) or unicodedata.normalize("NFKC", character)


def _with_fewer_marks(run: re.Match[str]) -> str:
    groups = groupby(run[0], lambda character: unicodedata.category(character).startswith("M"))
    return "".join("".join(islice(each, _MAX_MARKS if marks else None)) for marks, each in groups)
