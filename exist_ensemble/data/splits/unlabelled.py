"""Posts without labels, for adaptation and the auxiliary tasks."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.data.text.detection import detect_language
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.errors import ExistError
from exist_ensemble.recipe import Recipe, Unlabelled


def read_corpus(
    path: Path, languages: Sequence[str], recipe: Recipe, labelled: Iterable[str]
) -> dict[str, list[str]]:
    """Each language's distinct normalised texts.

    Any that is also a labelled post is left out, so that no validation post is trained on.
    """
    seen = {text.casefold() for text in labelled}
    texts: dict[str, list[str]] = {language: [] for language in languages}
    for post in posts_of(read_input(path, ())):
        text = normalise(post.text, recipe.normalisation)
        language = post.language or detect_language(post.text, languages, recipe.language_detector)
        if language in texts and text.casefold() not in seen:
            seen.add(text.casefold())
            texts[language].append(text)
    return texts


def shortest(texts: Sequence[str], settings: Unlabelled, what: str) -> list[str]:
    """Abburi et al., section 5.1: short posts are the most like labelled ones."""
    long_enough = (text for text in texts if len(text.split()) >= settings.min_words)
    chosen = sorted(long_enough, key=lambda text: len(text.split()))[: settings.posts]
    if len(chosen) < 2:
        raise ExistError(
            f"{what}: expected at least 2 that have {settings.min_words} or more words and are "
            f"not labelled posts, found {len(chosen)}. Add posts, or lower unlabelled.min_words."
        )
    return chosen
