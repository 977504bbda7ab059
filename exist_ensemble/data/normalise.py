"""The text that members see."""

import html
import re
import unicodedata
from functools import partial

from exist_ensemble.recipe import Normalisation

# Scraped posts often glue a link to the word before it, so a scheme needs no boundary.
_URL = re.compile(r"(?:https?://|\bwww\.)\S+", re.IGNORECASE)
# An @ inside a word is an e-mail address, or Spanish inclusive spelling as in "tod@s".
_MENTION = re.compile(r"(?<!\w)(?:@\w+)+")
_MENTIONS = re.compile(r"(?<!\w)@\w+(?:\s*@\w+)*")
# Without the semicolon, `html.unescape` would read the "&not" of "black&not white" as an entity.
_ENTITY = re.compile(r"&#?\w{1,32};")
_HALF_EMOJI = re.compile("[\ud800-\udfff]")  # JSON can hold these; tokenisers cannot
_HASHTAG = re.compile(r"(?<!\w)#(\d*[^\W\d]\w*)")
_CAMEL = re.compile(r"(?<=[a-záéíóúñ\d])(?=[A-ZÁÉÍÓÚÑ])|_")
WORDS_ONLY = Normalisation(mention="", url="")


def normalise(text: str, rules: Normalisation) -> str:
    """Compose accents, undo HTML escapes, and turn links and mentions into tokens."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _HALF_EMOJI.sub("", text))
    text = unicodedata.normalize("NFC", text)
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
    plain = normalise(text, WORDS_ONLY).casefold()
    return " ".join(re.findall(r"\w+", plain)) or plain
