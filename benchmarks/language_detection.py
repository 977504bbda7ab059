"""How often detection agrees with a file's own language column."""

import json
from pathlib import Path

import typer

from exist_ensemble.data.language import detect_language
from exist_ensemble.data.posts import posts_of, read_input


def main(file: Path) -> None:
    posts = posts_of(read_input(file))
    languages = sorted({post.language for post in posts})
    right = sum(detect_language(post.text, languages) == post.language for post in posts)
    print(json.dumps({"rows": len(posts), "accuracy": round(right / len(posts), 4)}, indent=2))


if __name__ == "__main__":
    typer.run(main)
