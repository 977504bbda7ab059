"""Which posts a run cannot answer, or should not."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from exist_ensemble.data.detection import can_detect, detect, detect_language
from exist_ensemble.data.normalise import normalise
from exist_ensemble.data.posts import UNANSWERED, Post
from exist_ensemble.errors import listed
from exist_ensemble.prediction import MALFORMED, NO_TEXT, OTHER_LANGUAGE, REMOVED
from exist_ensemble.progress import log
from exist_ensemble.recipe import Normalisation
from exist_ensemble.run.manifest import Manifest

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


def unanswerable(post: Post, languages: Sequence[str]) -> str | None:
    return screen(post, languages)[1]


def _why_wordless(text: str) -> str | None:
    if len(text := text.strip()) > _LONGEST_NOTICE:
        return None
    if not text.isascii() or "&" in text:  # which may hide nothing but spaces
        text = normalise(text, _PLAIN)
    if not text or _ONLY_MEDIA.fullmatch(text):
        return NO_TEXT
    return REMOVED if _REMOVED.fullmatch(text.removesuffix(".")) else None


@dataclass
class Screening:
    """With `keep_going`, an unmarked post that is clearly in another language is faulty."""

    manifest: Manifest
    keep_going: bool = False
    rows: int = 0
    faulty: int = 0
    foreign: int = 0
    first: str = ""
    """The first fault, or else where the first foreign post is."""

    def screened(self, posts: Iterable[Post]) -> Iterator[Post]:
        languages, is_routed = self.manifest.languages, self.manifest.language_detector == "words"
        is_possible = all(map(can_detect, languages))
        for post in posts:
            if is_possible and not (post.language or post.fault):
                found = detect(post.text, languages)
                if found.is_foreign and self.keep_going:
                    fault = f"{post.origin}: it seems to be in none of {listed(languages)}."
                    post = replace(post, fault=fault)
                elif is_routed:  # so that it is not detected again
                    post = replace(post, language=found.language)
                self.foreign += found.is_foreign
                self.first = self.first or (post.fault or post.origin) * found.is_foreign
            self.rows, self.faulty = self.rows + 1, self.faulty + bool(post.fault)
            self.first = self.first or post.fault
            yield post

    def add(self, later: "Screening") -> None:
        self.rows, self.faulty = self.rows + later.rows, self.faulty + later.faulty
        self.foreign, self.first = self.foreign + later.foreign, self.first or later.first

    def report(self, advice: str = "") -> None:
        if self.faulty:
            log.warning(
                f"{self.faulty:,} of {self.rows:,} rows have no answer, and the column "
                f"{UNANSWERED!r} says why. The first is {self.first}"
            )
        elif self.foreign:
            log.warning(
                f"{self.foreign:,} of {self.rows:,} posts seem to be in another language than "
                f"{listed(self.manifest.languages)}, so their answers are unreliable. The first "
                f"is {self.first}.{advice}"
            )
