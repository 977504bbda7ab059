"""Which posts a run cannot answer, or should not."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from exist_ensemble.data.detection import can_detect, detect
from exist_ensemble.data.posts import UNANSWERED, Post
from exist_ensemble.errors import listed
from exist_ensemble.progress import log
from exist_ensemble.run.manifest import Manifest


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
