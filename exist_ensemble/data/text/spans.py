"""The parts in which a long post is read. A span is the start and the end of `text[start:end]`."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

from exist_ensemble.data.text.sentences import SENTENCE_END

Span = tuple[int, int]

SHORT_WORDS = 60
"""The most in a short post, as all but 0.3% of EXIST's and EDOS's are, and in a passage."""
_SENTENCE_WORDS = 3  # fewer say too little alone
_WINDOW_WORDS = 20  # where punctuation gives no sentences
_WORD = re.compile(r"(?<!\S)(?!@|https?://|www\.)\S+")
_BREAK = re.compile(rf"{SENTENCE_END.pattern}|\n|(?<=[a-záéíóú][.!?])(?=[¿¡A-ZÁÉÍÓÚ][a-z ])")
_QUOTATION = re.compile(
    r'(?<!\w)"[^"]{1,300}"|“[^“”]{1,300}”|«[^«»]{1,300}»|^(?:>|&gt;).{1,300}$', re.M
)


def word_count(text: str) -> int:
    """Without mentions and links."""
    return len(_WORD.findall(text))


def is_long(text: str) -> bool:
    return len(text) > 2 * SHORT_WORDS and word_count(text) > SHORT_WORDS


def spans_of(text: str) -> list[Span]:
    """A long text's sentences, and then its passages, which are as many sentences as fit."""
    words = [word.span() for word in _WORD.finditer(text)]
    sentences, passages = [*_sentences(text, words)], list[range]()
    for each in sentences:
        if passages and each.stop - passages[-1].start <= SHORT_WORDS:
            passages[-1] = range(passages[-1].start, each.stop)
        else:
            passages.append(each)
    # A mention or a link between two spans belongs to both.
    ends, starts = [0, *(end for _, end in words)], [*(start for start, _ in words), len(text)]
    found = (_trimmed(text, ends[each.start], starts[each.stop]) for each in sentences + passages)
    return [*dict.fromkeys(found)]


def halves(text: str, span: Span) -> list[Span]:
    """Two shorter spans that cover it and overlap a little. One character has none."""
    start, end = span
    words = [word.span() for word in re.compile(r"\S+").finditer(text, start, end)]
    if len(words) < 2:
        start, end = _trimmed(text, start, end)
        return [(start, middle), (middle, end)] if (middle := (start + end) // 2) > start else []
    count = (len(words) + 1) // 2 + min(len(words) // 10, _WINDOW_WORDS // 4)
    return [(words[0][0], words[count - 1][1]), (words[-count][0], words[-1][1])]


def _sentences(text: str, words: Sequence[Span]) -> Iterator[range]:
    """As numbers of words.

    A quotation stays whole. If it stands alone, it takes the next sentence, which may object to it.
    """
    starts, cuts = [start for start, _ in words], [0]
    breaks = {bisect_left(starts, each.end()) for each in _BREAK.finditer(text)}
    for quotation in _QUOTATION.finditer(text):
        first, after = (bisect_left(starts, place) for place in quotation.span())
        is_alone = (first == 0 or first in breaks) and after in breaks
        breaks -= {*range(first + 1, after + is_alone)}
    for cut in sorted(breaks):
        if min(cut - cuts[-1], len(words) - cut) >= _SENTENCE_WORDS:
            cuts.append(cut)
    for first, after in pairwise([*cuts, len(words)]):
        if after - first <= SHORT_WORDS:
            yield range(first, after)
        else:
            for start in range(first, after - _WINDOW_WORDS // 2, _WINDOW_WORDS // 2):
                yield range(start, min(start + _WINDOW_WORDS, after))


def _trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    return end - len(part.lstrip()), start + len(part.rstrip())
