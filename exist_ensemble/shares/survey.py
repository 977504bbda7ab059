"""A collection and its labelled sample, refused unless the sample speaks for it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from exist_ensemble.data.labels.draws import COLUMN, RANDOM, SHUFFLED
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.shares.collection import Collection, described, is_binary
from exist_ensemble.shares.frame import Frames, Stratum
from exist_ensemble.shares.gold import Gold
from exist_ensemble.shares.periods import Periods
from exist_ensemble.shares.ppi import Labelled
from exist_ensemble.shares.randomness import PLACE, SCORES, unlike_the_rest
from exist_ensemble.shares.tally import Cell, Sums, Tally, tally
from exist_ensemble.tasks import Task

_MOST_SKIPPED = 0.2
_FEWEST_ALIKE = 5  # labels that are all "yes", with the other rows blank
_SURE_MISTAKE = 7  # expected mistakes, at which a model makes none once in a thousand samples


@dataclass(frozen=True)
class Survey:
    posts: Collection
    gold: Gold
    counts: Tally
    is_drawn_after_learning: bool
    is_post_stratified: bool = False
    """Whether a sample of unknown design is uneven in the groups, and so weighted by them."""

    @property
    def is_weighted(self) -> bool:
        return len({cell.stratum for cell in self.counts.sample.cells}) > 1

    def labels(self, task: Task) -> list[frozenset[str] | None]:
        return [self.gold.rows[post.id].labels.get(task.name) for post in self.counts.labelled]

    def lacking(self, task: Task) -> tuple[int, int]:
        """How many posts have no label for it, and how many need one."""
        ruled_out = frozenset([task.parent.otherwise] if task.parent else [])
        needed = [own for own in self.labels(task) if own != ruled_out]
        return needed.count(None), len(needed)

    def sample(self, task: Task) -> Labelled | None:
        """A problem for each label, unless most posts lack one.

        The weights follow what was labelled, not what was drawn.
        """
        counts, (lacking, needed) = self.counts, self.lacking(task)
        if not counts.labelled or lacking > needed / 2:
            return None
        sizes: dict[Stratum, float] = defaultdict(float)
        for cell, posts in zip(counts.every.cells, counts.every.posts, strict=True):
            sizes[cell.stratum] += posts
        drawn = Counter(cell.stratum for cell in counts.sample.cells)
        places, given = {name: place for place, name in enumerate(drawn)}, self.labels(task)
        truth = [[label in own if own else np.nan for own in given] for label in task.labels]
        return Labelled(
            truth=np.array(truth, float),
            scores=counts.sample.scores[:, counts.tasks[task]].T,
            weights=np.array([sizes[c.stratum] / drawn[c.stratum] for c in counts.sample.cells]),
            strata=np.array([places[cell.stratum] for cell in counts.sample.cells]),
            drawn=np.array([*drawn.values()]),
        )


def survey_of(
    posts: Collection,
    gold: Gold,
    by: Sequence[str] = (),
    time: tuple[str, Periods] | None = None,
    with_steps: bool = False,
) -> Survey:
    """`by` and `time` name columns."""
    frames = Frames(posts, gold, gold.draws)
    counts = tally(posts, gold, frames, by, time, with_steps)
    if (draws := frames.located()) != [*gold.draws]:
        frames, gold = Frames(posts, gold, draws), replace(gold, draws=draws)
        counts = tally(posts, gold, frames, by, time, with_steps)
    frames.check()
    survey = Survey(posts, gold, counts, frames.is_drawn_after_learning)
    if not gold.rows:
        return survey
    if not any(survey.labels(posts.task)) and not posts.task.parent:
        raise ExistError(
            f"{gold.names} has no label for any answered post{described(posts.where)}.",
            "Draw a sample from those posts.",
        )
    is_whole = all(d.size for d in draws) and sum(d.size for d in draws) == len(gold.rows)
    _check_filled_in(survey, is_whole)
    if not all(draw.way for draw in draws):
        _check_not_copied(survey)
    if not is_whole:
        return _checked_as_random(survey, bool(by))
    if not posts.answers.has_learnt and unlike_the_rest(counts) == SCORES:
        raise _learnt(survey)
    return survey


def _learnt(survey: Survey) -> ExistError:
    return ExistError(
        f"The posts of {survey.gold.names} are scored unlike the others in {survey.posts.path}, as "
        "they are when the run has learnt them.",
        "Estimate with the answers of a run that has not, or label a new sample.",
    )


def _check_filled_in(survey: Survey, is_whole: bool) -> None:
    task, gold = survey.posts.task, survey.gold
    (lacking, needed), given = survey.lacking(task), [*filter(None, survey.labels(task))]
    if is_binary(task) and len({*given}) == 1:
        is_cut = gold.has_blanks or (not is_whole and any(draw.way for draw in gold.draws))
        if lacking or (is_cut and task.labels[1] in given[0] and len(given) >= _FEWEST_ALIKE):
            raise ExistError(
                f"{gold.names} has only the label {listed(given[0])}, and its other rows are blank "
                "or gone. A blank is not taken for the other label.",
                "Label every row, down to the last that you read.",
            )
    if task.parent and (lacking > needed / 2 or not given):
        raise ExistError(
            f"In {gold.names}, {task.name} has no class for {lacking:,} of the {needed:,} posts "
            "that need one.",
            f"Give one for every such post, or estimate {task.parent.task} instead.",
        )
    if not task.parent and lacking > _MOST_SKIPPED * needed:
        raise ExistError(
            f"{gold.names} has {lacking:,} blank rows among its first {needed:,}, so the labelled "
            "ones may not be like the rest.",
            "Label every row, down to the last that you read.",
        )


def _check_not_copied(survey: Survey) -> None:
    task, counts = survey.posts.task, survey.counts
    flagged, scores = (
        a[:, counts.tasks[task]] for a in (counts.sample.flagged, counts.sample.scores)
    )
    said = (frozenset(np.compress(row, task.labels).tolist()) for row in flagged)
    wrong = sum(
        own not in (None, model) for own, model in zip(survey.labels(task), said, strict=True)
    )
    expected = np.abs(flagged - scores).max(axis=1).sum()
    if (
        wrong <= expected / 10
        if survey.gold.has_scores
        else not wrong and expected >= _SURE_MISTAKE
    ):
        raise ExistError(
            f"{survey.gold.names} has the model's own answer for {len(flagged) - wrong:,} of its "
            f"{len(flagged):,} posts, so it is a copy of the answers, not a check on them.",
            "Label the posts that `sample` draws, without seeing the model's answers.",
        )


def _checked_as_random(survey: Survey, has_groups: bool) -> Survey:
    draws = survey.gold.draws
    ignored = [PLACE] * any(draw.way == SHUFFLED for draw in draws)
    ignored += [SCORES] * bool(all(d.way for d in draws) and survey.counts.sample.learnt.any())
    if not (sign := unlike_the_rest(survey.counts, ignored)):
        return survey
    if has_groups and not any(draw.way for draw in draws):
        counts = _stratified_by_group(survey.counts)
        if not unlike_the_rest(counts, ignored):
            return replace(survey, counts=counts, is_post_stratified=True)
    if sign == SCORES and survey.counts.sample.learnt.any():
        raise _learnt(survey)
    way = SHUFFLED if sign == PLACE else f"{RANDOM} within each COLUMN"
    fact = "the file is in a random order" if sign == PLACE else "you drew from each group"
    raise ExistError(
        f"The posts of {survey.gold.names} are not a random sample of those in {survey.posts.path}"
        f"{described(survey.posts.where)}: they differ from the rest in {sign}.",
        "Label the posts that `sample` draws, from the top."
        + f" If {fact}, add a column {COLUMN!r} that says {way!r}." * (not draws[0].way),
    )


def _stratified_by_group(counts: Tally) -> Tally:
    def moved(cell: Cell) -> Cell:
        return cell._replace(stratum=(cell.group,))

    def in_groups(sums: Sums) -> Sums:
        return replace(sums, cells=[*map(moved, sums.cells)])

    labelled, others = (
        [post._replace(cell=moved(post.cell)) for post in own]
        for own in (counts.labelled, counts.others)
    )
    every, sample = in_groups(counts.every), in_groups(counts.sample)
    return replace(counts, every=every, sample=sample, labelled=labelled, others=others)
