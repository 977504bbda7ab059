"""Translations of the training file's posts, as more rows with their originals' labels."""

from dataclasses import replace

from exist_ensemble.data.files.cells import without_guard
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.posts import content_hash, posts_of, read_input
from exist_ensemble.data.splits.labelled import Labelled
from exist_ensemble.data.text.detection import detect_language
from exist_ensemble.data.text.normalise import normalise
from exist_ensemble.errors import ExistError
from exist_ensemble.progress import log
from exist_ensemble.recipe import Recipe


def with_translations(data: Labelled, recipe: Recipe) -> Labelled:
    numbers = {row.id: n for n, row in enumerate(data.own) if n not in data.held_out}
    # A text that came through unchanged, or as another post, could cross the split.
    taken, languages = {row.wording for row in data.own}, {row.language for row in data.own}
    for file in recipe.extra.translations:
        table = read_input(file, (), ReadOptions.beside_training(recipe))
        table.require("id", " A translation needs the id of its original.")
        posts = [replace(post, text=without_guard(post.text)) for post in posts_of(table)]
        if not (matched := [post for post in posts if post.id in numbers]):
            raise ExistError(
                f"{file} has none of the ids of {data.path}. Give each translation the id of its "
                "original, written in the same way."
            )
        kept = []
        for post in matched:
            code = post.language or detect_language(
                post.text, recipe.languages, recipe.language_detector
            )
            text, original = normalise(post.text, recipe.normalisation), numbers[post.id]
            row = replace(data.own[original], written=post.text, text=text, language=code)
            if text and code in languages and row.wording not in taken:
                kept.append((original, row))
        log.info(
            f"{file}: using {len(kept):,} of {len(posts):,} translations. "
            f"{len(posts) - len(matched):,} have no original, and {len(matched) - len(kept):,} are "
            f"empty, in {data.path} or in a language that it lacks."
        )
        originals = dict(enumerate((n for n, _ in kept), start=len(data.own) + len(data.extra)))
        data = replace(
            data,
            extra=[*data.extra, *(row for _, row in kept)],
            originals={**data.originals, **originals},
            sha256=content_hash(data.sha256, [(n, row.written, row.language) for n, row in kept]),
        )
    return data
