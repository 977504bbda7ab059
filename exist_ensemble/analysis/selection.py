"""The posts whose labels would teach a model most: uncertain, varied, and each only once."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.extmath import safe_sparse_dot

from exist_ensemble.analysis.answers import AnswerFile
from exist_ensemble.analysis.sheet import SheetRow
from exist_ensemble.data.normalise import wording

_CANDIDATES = 4  # for each post that is wanted
_MOST_CANDIDATES = 6000  # every pair is compared
_MOST_CHARACTERS = 2000  # of a text, for comparing it with others
_LEAST_DOUBT = 1e-9


def instructive(
    answers: AnswerFile,
    size: int,
    column: str,
    earlier: Collection[str],
    random: np.random.Generator,
) -> list[SheetRow]:
    """The best first. With a `column`, its groups take turns."""
    task, room = answers.task, min(_CANDIDATES * size, _MOST_CANDIDATES)
    pool: list[tuple[float, str, str, SheetRow]] = []
    held: set[str] = set()
    posts = 0
    for id_, record in answers.answered():
        posts += 1
        # The largest keys are a draw in proportion to doubt (Efraimidis and Spirakis 2006).
        key = doubt(answers.scores(record, task), task.multi_label) / random.exponential()
        is_full = len(pool) == room
        if id_ in earlier or (is_full and key <= pool[0][0]):
            continue
        cells = record.cells
        if (words := wording(cells["text"][:_MOST_CHARACTERS])) and words not in held:
            held.add(words)
            row = SheetRow(id_, cells["text"], cells["language"], cells[task.name])
            heapq.heappush(pool, (key, words, column and cells[column].strip(), row))
            if is_full:
                held.remove(heapq.heappop(pool)[1])
    if not pool:
        return []
    # In a small collection the pool would be everything, and doubt would count for nothing.
    _, texts, groups, rows = zip(*heapq.nlargest(max(size, posts // 3), pool), strict=True)
    return [rows[place] for place in varied(texts, groups, size)]


def doubt(scores: Sequence[float], multi_label: bool = False) -> float:
    """1 where two answers are equally likely, and near 0 where one is certain."""
    if multi_label:
        return max(1 - abs(2 * score - 1) for score in scores) + _LEAST_DOUBT
    second, first = sorted(scores)[-2:]
    return 1 - (first - second) + _LEAST_DOUBT


def varied(texts: Sequence[str], groups: Sequence[str], size: int) -> Iterator[int]:
    """Each is the post that is most like those which no chosen post is like yet.

    That is greedy facility location. A post's gain only falls, so few need working out again.
    """
    ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4), sublinear_tf=True)
    vectors = ngrams.fit_transform(texts).astype(np.float32)
    likeness = safe_sparse_dot(vectors, vectors.T, dense_output=True)
    covered, taken = np.zeros(len(texts), np.float32), Counter[str]()
    queue = sorted((-float(gain), place) for place, gain in enumerate(likeness.sum(axis=1)))
    while queue and taken.total() < size:
        place = heapq.heappop(queue)[1]
        gain = float(np.maximum(likeness[place] - covered, 0).sum()) / (1 + taken[groups[place]])
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, place))
            continue
        covered = np.maximum(covered, likeness[place])
        taken[groups[place]] += 1
        yield place
