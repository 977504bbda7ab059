"""A post without what a program wrapped it in. A clean text comes back as it is."""

import html
import re
from collections.abc import Sequence
from typing import Literal

Markup = Literal["", "entities", "html"]
"""What a whole column is known to be written in."""

_ATTRIBUTES = r"""(?:\s++[\w:-]++=(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))*+\s*+/?>"""
_BLOCKS = re.compile(
    rf"(?:</?(?:p|div|[uo]l|li|blockquote|pre|h[1-6r]|t[rdh]|table|tbody){_ATTRIBUTES}\s*+)+", re.I
)
_INLINE = re.compile(
    rf"</?(?:a|b|i|u|s|em|strong|span|code|del|sub|sup|img|wbr|font|small){_ATTRIBUTES}", re.I
)
_BREAK = re.compile(r"<br ?/?>", re.I)
# A post may well name a tag, or shout in <b>bold</b>. These are signs that a program wrote them.
_HTML = re.compile(
    r"\A\s*<(?:p|div|[uo]l|blockquote)\b[^<>]*>(?=.*</)|<a [^<>]*href=|[\w.!?>]<br ?/?>", re.S
)
# Without the semicolon, `html.unescape` would read the "&not" of "black&not white" as an entity.
_ENTITY = re.compile(r"&#?\w{1,32};")
# UTF-8 read as Windows-1252 or Latin-1: Latin letters, punctuation, emoji, and two other letters.
_NEXT = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"  # noqa: RUF001
_GARBLED = re.compile(
    f"[ÂÃ]{_NEXT}|Ã(?<=[a-z].)|[âïð]{_NEXT}{{2}}|â€|ðŸ|í\xa0.í|(?:[Ä-Û]{_NEXT}|[à-í]{_NEXT}{{2}}){{2}}"
)
_MAY_BE_GARBLED = re.compile(f"{_NEXT[:-1]}Ã]")  # far quicker to rule out
# The second byte of "í" is a soft hyphen, which many programs drop.
_LOST_HYPHEN = re.compile(f"(?<=[a-z])Ã(?!{_NEXT})")
_R_SIGN = re.compile(r"<U\+[0-9A-F]{4,8}>|<[c-f][0-9a-f]><[89ab][0-9a-f]>")
_R_ESCAPE = re.compile(r"<(?:U\+((?:000[0-9A-F]|0010)?[0-9A-F]{4})|([89a-f][0-9a-f]))>")
_BYTES = re.compile(r"""b(['"])((?:\\x[0-9a-f]{2}|\\[nrt\\']|(?!\1)[ -\[\]-~])*+)\1""")


def repaired(text: str, markup: Markup = "") -> str:
    if text.startswith(("b'", 'b"')) and (literal := _BYTES.fullmatch(text)):
        raw = literal[2].encode().decode("unicode_escape").encode("latin-1")
        text = raw.decode(errors="replace")
    if "<" in text:
        if _R_SIGN.search(text):
            text = _R_ESCAPE.sub(lambda code: chr(int(code[1] or code[2], 16)), text)
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        markup = markup or ("html" if _HTML.search(text) else "")
        if markup == "html":
            text = _INLINE.sub("", _BLOCKS.sub(_line_end, _BREAK.sub("\n", text))).strip()
    return ungarbled(unescaped(text) if markup else text)


def ungarbled(text: str) -> str:
    if text.isascii() or not (_MAY_BE_GARBLED.search(text) and _GARBLED.search(text)):
        return text
    from ftfy import fix_encoding

    return fix_encoding(_LOST_HYPHEN.sub("Ã\xad", text))


def unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def markup_of(texts: Sequence[str]) -> Markup:
    """A column is HTML where a fifth of its texts have tags, and two at least."""
    tagged = sum(any(tag.search(text) for tag in (_BREAK, _BLOCKS, _INLINE)) for text in texts)
    return "html" if tagged >= max(2, len(texts) / 5) else ""


def _line_end(tags: re.Match[str]) -> str:
    return "" if tags.string[tags.start() - 1] == "\n" else "\n"
