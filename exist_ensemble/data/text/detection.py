"""The language of a post that does not state one.

Among a run's languages, it is chosen by langdetect's naive Bayes model, summed over a post's words.
langdetect itself samples from it, which is slower and errs more on short posts. That model takes
Catalan and Galician for Spanish, so py3langid says whether a post is in none of the languages.
`benchmarks/language_detection.py` measures both.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from langdetect import PROFILES_DIRECTORY, DetectorFactory, LangDetectException
from langdetect.utils.ngram import NGram
from numpy.typing import NDArray

from exist_ensemble.data.text.language import language_code
from exist_ensemble.data.text.normalise import WORDS_AS_TYPED, WORDS_ONLY, normalise
from exist_ensemble.errors import ExistError, listed

_WORD = re.compile(r"[^\W\d_]{1,40}")
_MAX_CHARACTERS = 2000
_SMOOTHING = 5e-5  # langdetect's own
_OTHERS = "ca de en es fi fr id it nl pl pt ro sv tr vi".split()  # noqa: SIM905
"""The rivals of a run's languages. Most others in Latin letters are near to one of them."""
_COMMON_WORD = 8.0  # log odds

# A foreign post. docs/results.md says how often these numbers are right.
_BEYOND_DOUBT = 1.0  # log odds a letter over every rival, where py3langid need not even be loaded
_FEWEST_WORDS = 3
_LEAD, _LEAD_TIMES_WORDS = 7.0, 60.0  # py3langid's log odds. A few words are often a name or slang
_NO_EVIDENCE = re.compile(r"#\w+|\w\.\w+/\S*|\b\w*(?:[jhk][aeijhs]{1,3}){3}\w*|\bxd+\b")
"""Hashtags, links without a scheme, and laughter."""
_DRAWN_OUT = re.compile(r"(.)\1{2,}")
_NOT_RIVALS = """
    ace an ary arz bcl bs eo ext fuv gcf gcr gom gug guw kab kik la lij ltg ms nn oc pcm qu vec vo
    wa wuu yue zxx
""".split()  # noqa: SIM905
"""py3langid mostly names these for a larger language's slang. Their own posts are near another."""

# The profiles come from Wikipedia, which has little of how people talk.
_COMMON = {
    "en": """
        am and are awesome bad bro btw but can cool cute damn day do dude funny get girl go good
        got great guys happy hate hello hey hi how i idk im is it just know like lmao lol love man
        much my need nice not now of oh okay omg one people please really sad same see so sorry
        sure thank thanks that the this time to too true u want was we well what why wow wtf yeah
        yes you your
    """,
    "es": """
        adiós ahora amiga amigo amo aquí así ay bien bonita buen buena buenas bueno buenos chica
        claro cómo creo de día el ella en eres es eso está estoy feliz gracias guapa gusta hace hay
        hola hoy igual ja jaja jajaja jajajaja jeje la mal mañana más mi mira mucho mujer muy nada
        noche nunca oye para pero por pues que qué quiero se sí si siempre soy también te tengo
        todo tu tú un una vale vamos verdad voy y ya yo
    """,
}
_SHARED = """
    a animal come control error favor final general hotel idea ideal legal material me natural no
    normal ok original personal plan radio real sexual social total video
""".split()  # noqa: SIM905
"""English and Spanish spell these alike, so they show neither."""


@dataclass(frozen=True)
class Detected:
    language: str
    """The likeliest of those asked about, or the first for a text with no words to judge by."""
    is_foreign: bool
    """Whether the text is clearly in none of them."""


def detect(text: str, languages: Sequence[str]) -> Detected:
    plain = _plain(text)
    detector = _detector(tuple(languages))
    *scores, letters, strange = detector.evidence(plain)
    own, rivals = scores[: len(detector.languages)], scores[len(detector.languages) :]
    is_in_another_script = strange > max(letters / 2, 1)
    is_in_doubt = max(own) - max(rivals, default=0) < _BEYOND_DOUBT * letters
    is_foreign = is_in_another_script or (is_in_doubt and _is_foreign(plain, detector.languages))
    return Detected(detector.likeliest(scores), is_foreign)


def detect_language(text: str, languages: Sequence[str], detector: str = "words") -> str:
    """`detector` is a recipe's `language_detector`."""
    if len(languages) == 1:
        return languages[0]
    if detector == "words":
        words = _detector(tuple(languages))
        return words.likeliest(words.evidence(_plain(text)))
    sampler = _samplers(tuple(languages)).create()
    # langdetect skips words written in capitals, and many posts are shouted.
    sampler.append(normalise(text[: sampler.max_text_length], WORDS_AS_TYPED).lower())
    try:
        return language_code(sampler.detect())
    except LangDetectException:
        return languages[0]


class _Detector:
    """A word's evidence is a score a profile, its length, and how many letters are strange."""

    def __init__(self, languages: tuple[str, ...]) -> None:
        own = _profiles(languages)
        others = _profiles([language for language in _OTHERS if language not in languages])
        self.languages = [language_code(path.name) for path in own]
        self._profiles = [json.loads(path.read_bytes()) for path in (*own, *others)]
        self._letters = {g for each in self._profiles[: len(own)] for g in each["freq"]}
        self._common = {
            word: _COMMON_WORD * np.eye(len(self._profiles) + 2, dtype=np.float32)[number]
            for number, path in enumerate((*own, *others))
            for word in _COMMON.get(path.name, "").split()
        }
        self._of_gram, self._of_word = lru_cache(2**15)(self._gram), lru_cache(2**16)(self._word)

    def evidence(self, plain: str) -> list[float]:
        words = _WORD.findall(plain) or [""]
        return cast(list[float], _total([*map(self._of_word, words)]).tolist())

    def likeliest(self, scores: list[float]) -> str:
        return self.languages[scores.index(max(scores[: len(self.languages)]))]

    def _word(self, word: str) -> NDArray[np.float32]:
        if not word or word in _SHARED:
            return np.zeros(len(self._profiles) + 2, np.float32)
        letters = word if word.isascii() else "".join(map(_as_in_profiles, word))
        padded = f" {letters} "
        evidence = _total([self._of_gram(padded[i : i + 3]) for i in range(len(word) + 1)])
        evidence[-2:] = len(word), len(word) - sum(map(self._letters.__contains__, letters))
        return cast(NDArray[np.float32], evidence + self._common.get(word, 0))

    def _gram(self, gram: str) -> NDArray[np.float32]:
        """Three letters' evidence includes that of their first two."""
        size, capital = len(gram), gram.title()  # the profiles keep capitals
        shares = [
            (each["freq"].get(gram, 0) + (capital != gram and each["freq"].get(capital, 0)))
            / each["n_words"][size - 1]
            for each in self._profiles
        ]
        evidence = np.log1p(np.array([*shares, 0, 0], np.float32) / _SMOOTHING)
        return _total([evidence, self._of_gram(gram[:2])] if size == 3 else [evidence])


def _plain(text: str) -> str:
    return normalise(text[:_MAX_CHARACTERS], WORDS_ONLY).lower()


def _is_foreign(plain: str, languages: Sequence[str]) -> bool:
    """By its distinct words, since a repeated one is no more evidence."""
    words = dict.fromkeys(_WORD.findall(_DRAWN_OUT.sub(r"\1", _NO_EVIDENCE.sub(" ", plain))))
    if (count := sum(len(word) > 1 for word in words)) < _FEWEST_WORDS:
        return False
    ranking = _identifier().rank(" ".join(words))
    own = next(score for code, score in ranking if code in languages)
    best = next(score for code, score in ranking if code not in _NOT_RIVALS)
    return bool(best - own > max(_LEAD, _LEAD_TIMES_WORDS / count))


@cache
def _identifier() -> Any:
    """Our own copy, since any other user of the library can narrow its shared one's languages."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _total(rows: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    return sum(rows[1:], rows[0].copy())  # numpy takes longer to stack so few than to add them


_as_in_profiles = lru_cache(2**14)(NGram.normalize)
_detector = cache(_Detector)


@cache
def _samplers(languages: tuple[str, ...]) -> DetectorFactory:
    """Seeded, and with no other languages, so that it cannot answer with one."""
    factory = DetectorFactory()
    factory.load_json_profile([path.read_text("utf-8") for path in sorted(_profiles(languages))])
    factory.set_seed(0)
    return factory


def can_detect(language: str) -> bool:
    return language in _profile_files()


def _profiles(languages: Sequence[str]) -> list[Path]:
    if unknown := [language for language in languages if not can_detect(language)]:
        raise ExistError(
            f"langdetect cannot recognise {listed(unknown)}. Give every row its language in a "
            "'language' column."
        )
    return [path for language in languages for path in _profile_files()[language]]


@cache
def _profile_files() -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for path in sorted(Path(PROFILES_DIRECTORY).iterdir()):  # Chinese has two
        files.setdefault(language_code(path.name), []).append(path)
    return files
