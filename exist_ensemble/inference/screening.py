"""Which posts a run cannot answer, or should not."""

import re
from collections.abc import Sequence

from exist_ensemble.data.posts import Post
from exist_ensemble.data.text.detection import can_detect, detect, detect_language
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.prediction import MALFORMED, NO_TEXT, OTHER_LANGUAGE, REMOVED
from exist_ensemble.recipe import Normalisation

# What platforms export in place of a post's words. Each must be the whole post.
_REMOVED = re.compile(
    r"""\\?\[\ ?(original\ message\ )?(removed|deleted|unavailable|eliminado|borrado)
        (\ (by|por)\ .{1,120})?\ ?\\?\]
      | (this\ )?(message|comment|post|tweet)\ (was|has\ been)\ (deleted|removed)
        (\ by\ (the\ |an?\ )?(post\ |tweet\ )?(author|admin|moderator|user))?
      | this\ (post|tweet)\ is\ unavailable | you\ deleted\ this\ message
      | (se\ eliminó|eliminaste)\ este\ mensaje
      | este\ (mensaje|comentario)\ (fue|ha\ sido)\ eliminado
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ONLY_MEDIA = re.compile(
    r"<(media omitted|multimedia omitido)>|(image|video|audio|sticker|gif) omitted", re.IGNORECASE
)
_LONGEST_NOTICE = 200  # characters
_PLAIN = Normalisation()


def screen(post: Post, languages: Sequence[str], detector: str = "words") -> tuple[str, str | None]:
    """The one of `languages` that suits the post best, and any reason to leave it unanswered.

    A post's own mark is believed.
    """
    language, is_foreign = post.language, bool(post.language) and post.language not in languages
    if language not in languages:
        found = detect(post.text, languages) if all(map(can_detect, languages)) else None
        is_foreign |= bool(found and found.is_foreign)
        if found and detector == "words":
            language = found.language
        else:
            language = detect_language(post.text, languages, detector)
    if post.fault:
        return language, f"{MALFORMED}: {post.fault}"
    return language, _why_wordless(post.text) or (OTHER_LANGUAGE if is_foreign else None)


def _why_wordless(text: str) -> str | None:
    if len(text := text.strip()) > _LONGEST_NOTICE:
        return None
    if not text.isascii() or "&" in text:  # which may hide nothing but spaces
        text = normalise(text, _PLAIN)
    if not text or _ONLY_MEDIA.fullmatch(text):
        return NO_TEXT
    return REMOVED if _REMOVED.fullmatch(text.removesuffix(".")) else None
