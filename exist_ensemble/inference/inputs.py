"""Posts to what their members read: spans that fit, normalised and tokenised, each only once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from exist_ensemble.data.posts import Post
from exist_ensemble.data.splits.descriptions import with_description
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.data.text.spans import Span, halves, is_long, spans_of, word_count
from exist_ensemble.ensemble.long_posts import Parts
from exist_ensemble.ensemble.member import MemberSpec
from exist_ensemble.models.kind import Runtime

_LONGEST_WHOLE = 10_000  # characters. No kind of member reads more at once


@dataclass
class Inputs:
    spans: list[dict[Span, int]]
    """Each post's, with their rows in `by_runtime`."""
    by_runtime: dict[Runtime, list[Any]]
    parts: list[Parts] = field(default_factory=list)
    limits: dict[int, str] = field(default_factory=dict)
    """By row, for the texts that were cut."""

    @property
    def rows(self) -> int:
        return len(next(iter(self.by_runtime.values())))


def inputs_for(
    posts: Sequence[Post],
    runtimes: Mapping[Runtime, MemberSpec],
    by_sentence: bool,
    may_cut: bool,
    descriptions: Sequence[str] = (),
) -> Inputs:
    """`by_sentence` adds a long post's sentences and passages to the post itself.

    What is too long for any member is halved until it fits, unless the run `may_cut` it.
    """
    found = Inputs([{} for _ in posts], {runtime: [] for runtime in runtimes})
    forms = [*dict.fromkeys(spec.normalisation for spec in runtimes.values())]
    is_keyed = any(spec.is_keyed for spec in runtimes.values())
    rows, sources = dict[tuple[Any, ...], int](), dict[int, Post]()
    long = {n for n, post in enumerate(posts) if by_sentence and is_long(post.text)}
    waiting = [(n, span) for n in sorted(long) for span in spans_of(posts[n].text)]
    waiting += [
        (n, (0, len(post.text)))
        for n, post in enumerate(posts)
        if n not in long or len(post.text) <= _LONGEST_WHOLE
    ]
    while waiting:
        known, asked = len(rows), []
        for n, (start, end) in waiting:
            post, description = posts[n], descriptions[n] if descriptions else ""
            text = with_description(post.text[start:end], description)
            texts = (*(normalise(text, form) for form in forms), is_keyed and (post.id, post.text))
            asked.append((n, (start, end), rows.setdefault(texts, len(rows))))
            sources.setdefault(rows[texts], post)
        new, waiting = [*rows][known:], []
        for runtime, spec in runtimes.items():
            given, place = [sources[rows[texts]] for texts in new], forms.index(spec.normalisation)
            if not spec.is_keyed:
                given = [replace(p, text=texts[place]) for p, texts in zip(given, new, strict=True)]
            inputs, cut = runtime.read(given)
            found.by_runtime[runtime] += inputs
            found.limits.update((known + row, runtime.limit) for row in cut)
        for n, span, row in asked:
            text = posts[n].text
            if row not in found.limits or may_cut or not (smaller := halves(text, span)):
                found.spans[n][span] = row
            elif n not in long or span != (0, len(text)):  # whose sentences stand for it
                waiting += [(n, each) for each in smaller]
    for post, spans in zip(posts, found.spans, strict=True):
        if has_whole := (whole := (0, len(post.text))) in spans:
            spans[whole] = spans.pop(whole)  # to the end
        words = word_count(post.text) if len(spans) > 1 else 0
        found.parts.append(Parts([*spans.values()], words, has_whole))
    return found
