"""The language detectors: which posts they take for foreign, and how they route the others."""

import json
import re
import time
from collections.abc import Callable
from pathlib import Path

import py3langid
import typer

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.posts import Post, posts_of, read_input
from exist_ensemble.data.text.detection import detect, detect_language
from exist_ensemble.data.text.normalise import WORDS_ONLY, normalise, wording

OWN = ("en", "es")
FEWEST_WORDS = 8  # of a foreign post that counts
XLM_T = ("portuguese", "italian", "french", "german", "arabic", "hindi")

IS_FOREIGN: dict[str, Callable[[str], bool]] = {
    "ours": lambda text: detect(text, OWN).is_foreign,
    "py3langid": lambda text: py3langid.classify(plain(text))[0] not in OWN,
    "py3langid_from_eight_words": lambda text: is_long(text) and IS_FOREIGN["py3langid"](text),
}


def main(files: list[Path], xlm_t: Path | None = None) -> None:
    """FILES are in English and Spanish. --xlm-t is a clone of github.com/cardiffnlp/xlm-t."""
    results = {}
    for file in files:
        posts = posts_of(read_input(file, (), ReadOptions(columns={"id": ""})))
        results[file.name] = taken_for_foreign([post.text for post in posts])
        if all(post.language for post in posts):
            results[file.name] |= {each: routing(posts, each) for each in ("words", "langdetect")}
    for language in XLM_T if xlm_t else ():
        tweets = (xlm_t / "data/sentiment" / language / "test_text.txt").read_text("utf-8")
        results[language] = taken_for_foreign([*filter(is_long, tweets.split("\n"))])
    print(json.dumps(results, indent=2))


def plain(text: str) -> str:
    return normalise(text, WORDS_ONLY).lower()


def is_long(text: str) -> bool:
    return len(re.findall(r"(?<![#\w])[^\W\d_]\S*", plain(text))) >= FEWEST_WORDS


def taken_for_foreign(texts: list[str]) -> dict[str, object]:
    results: dict[str, object] = {"posts": len(texts)}
    for name, is_foreign in IS_FOREIGN.items():
        start = time.process_time()
        share = sum(map(is_foreign, texts)) / len(texts)
        each = (time.process_time() - start) / len(texts)
        results[name] = {"taken_for_foreign": round(share, 4), "microseconds": round(each * 1e6)}
    return results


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
