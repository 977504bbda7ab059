"""Each language detector beside a file's own language column: agreement, and time a post."""

import json
import re
import time
from pathlib import Path

import typer

from exist_ensemble.data.detection import detect, detect_language
from exist_ensemble.data.normalise import wording
from exist_ensemble.data.posts import posts_of, read_input


def main(file: Path) -> None:
    posts = posts_of(read_input(file))
    languages = sorted({post.language for post in posts})
    texts = [post.text for post in posts]
    snippets = [" ".join(re.findall(r"[^\W\d_]+", wording(text))[2:4]) for text in texts]

    def accuracy(texts: list[str], detector: str) -> float:
        found = (detect_language(text, languages, detector) for text in texts)
        right = sum(each == post.language for each, post in zip(found, posts, strict=True))
        return round(right / len(posts), 4)

    results: dict[str, object] = {"rows": len(posts)}
    for detector in ("words", "langdetect"):
        start = time.process_time()
        scores = {"accuracy": accuracy(texts, detector)}
        scores["microseconds"] = round((time.process_time() - start) / len(posts) * 1e6)
        results[detector] = scores | {"accuracy_on_two_words": accuracy(snippets, detector)}
    results["called_foreign"] = sum(detect(text, languages).is_foreign for text in texts)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    typer.run(main)
