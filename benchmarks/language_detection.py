"""The language detectors beside a file's own language column: agreement, and time a post."""

import json
import re
import time
from collections import defaultdict
from pathlib import Path

import typer

from exist_ensemble.data.detection import detect, detect_language
from exist_ensemble.data.normalise import WORDS_ONLY, normalise, wording
from exist_ensemble.data.posts import Post, posts_of, read_input

OWN = ("en", "es")
FEWEST_WORDS = 8  # of a foreign post that counts


def main(file: Path) -> None:
    """A post without a language counts only towards the share that is taken for foreign."""
    posts = posts_of(read_input(file))
    results = {"rows": len(posts), "taken_for_foreign": taken_for_foreign(posts)}
    if own := [post for post in posts if post.language in OWN]:
        results |= {detector: routing(own, detector) for detector in ("words", "langdetect")}
    print(json.dumps(results, indent=2))


def taken_for_foreign(posts: list[Post]) -> dict[str, object]:
    verdicts, start = defaultdict(list), time.process_time()
    for post in posts:
        words = re.findall(r"(?<![#\w])[^\W\d_]\S*", normalise(post.text, WORDS_ONLY))
        if post.language in ("", *OWN) or len(words) >= FEWEST_WORDS:
            verdicts[post.language].append(detect(post.text, OWN).is_foreign)
    seconds = time.process_time() - start
    return {
        language: {"posts": len(each), "share": round(sum(each) / len(each), 4)}
        for language, each in sorted(verdicts.items())
    } | {"microseconds": round(seconds / sum(map(len, verdicts.values())) * 1e6)}


def routing(posts: list[Post], detector: str) -> dict[str, float]:
    def accuracy(texts: list[str]) -> float:
        found = (detect_language(text, OWN, detector) for text in texts)
        right = sum(each == post.language for each, post in zip(found, posts, strict=True))
        return round(right / len(posts), 4)

    texts = [post.text for post in posts]
    snippets = [" ".join(re.findall(r"[^\W\d_]+", wording(text))[2:4]) for text in texts]
    return {"accuracy": accuracy(texts), "accuracy_on_two_words": accuracy(snippets)}


if __name__ == "__main__":
    typer.run(main)
