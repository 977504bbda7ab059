"""Findings in words, for the terminal and the page."""

from collections.abc import Iterator, Sequence

from exist_ensemble.data.labels.draws import SHUFFLED, Draw
from exist_ensemble.progress import log
from exist_ensemble.shares.collection import described
from exist_ensemble.shares.findings import BLANK, Contrast, Findings, Measure, Share

NO_TIME = "(no time)"

_PLAIN_YES = ("yes", "true", "1")


def subject(share: Share) -> str:
    """What the posts are: "sexist", and not "yes"."""
    if share.label.casefold() not in _PLAIN_YES:
        return share.label
    return "sexist" if share.task == "task1" else share.task


def percent(value: float | None) -> str:
    """A share that is not quite none or all of the posts does not look so."""
    if value is None:
        return ""
    shown = f"{value:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(shown, shown) if 0 < value < 1 else shown


def interval(found: Share | Measure) -> str:
    if found.low is None or found.high is None:
        return ""
    return f"{100 * found.low:.1f} to {100 * found.high:.1f}"


def estimated(share: Share) -> str:
    return percent(share.estimate) if share.labelled and share.estimate is not None else "unknown"


def part_name(share: Share) -> str:
    group = None if share.group is None else share.group or BLANK
    period = None if share.period is None else share.period or NO_TIME
    return ", ".join(filter(None, (group, period))) or "all"


def ranked(shares: Sequence[Share], has_gold: bool) -> tuple[list[Share], list[Share]]:
    """Those that have a figure, the highest first, and then the rest as they were."""

    def figure(share: Share) -> float | None:
        return (share.estimate if share.labelled else None) if has_gold else share.flagged

    known = [share for share in shares if figure(share) is not None]
    known.sort(key=lambda share: (-(figure(share) or 0), -(share.low or 0), -share.posts))
    return known, [share for share in shares if figure(share) is None]


def contrast(found: Contrast, findings: Findings) -> str:
    middle, low, high = (100 * (each or 0) for each in (found.estimate, found.low, found.high))
    digits = 1 if high - low >= 5 else 2 if high - low >= 0.5 else 4
    size, ends = f"{middle:+.{digits}f} points", f"({low:+.{digits}f} to {high:+.{digits}f})"
    side = (low > 0) - (high < 0)
    if found.kind == "difference":
        verdict = ("No difference is shown", "The first is higher", "The second is higher")[side]
        return f"{subject(found)}, {found.group}: {size} {ends}. {verdict}."
    verdict = ("No rise or fall is shown", "It is rising", "It is falling")[side]
    return (
        f"{subject(found)}, {found.period}: {size} a {findings.question.period} {ends}. {verdict}."
    )


def not_a_share(findings: Findings) -> str:
    return (
        f"The share that the model flagged is not the share of {subject(findings.shares[0])} "
        "posts: its mistakes do not cancel out, and can make it several times too high or too "
        "low. For an estimate, label what `sample` draws, and give it to `estimate` as --gold."
    )


def more_labels(findings: Findings) -> str:
    wholes = (s for s in findings.shares if s.is_whole)
    more = max(share.labels_needed or 0 for share in wholes)
    width = f"{100 * findings.question.width:g} points wide"
    if not more:
        return f"No more labels are needed for an overall interval {width}."
    return f"An overall interval {width} needs about {more:,} more label{'s' * (more > 1)}."


def notes(findings: Findings) -> Iterator[str]:
    """What the figures leave out or allow for."""
    survey, whole = findings.survey, findings.shares[0]
    if whole.unanswered:
        reasons = ", ".join(f"{why}: {n:,}" for why, n in survey.counts.reasons.most_common())
        yield (
            f"{whole.unanswered:,} of the {whole.posts + whole.unanswered:,} posts have no answer "
            f"({reasons}), and are left out of every share."
        )
    for task in survey.posts.tasks:
        if (lacking := survey.lacking(task)[0]) and survey.sample(task):
            yield (
                f"{task.name} is blank for {lacking:,} of the sample's posts, so its intervals "
                "allow for any label there. Filling those in would narrow them."
            )
    if findings.has_gold and not findings.uses_scores:
        yield (
            "The run may have learnt from this sample, or from posts chosen around it, so the "
            "shares are from the labels alone. For the scores to narrow them, draw a new sample."
        )
    if survey.is_post_stratified:
        names = " and ".join(findings.question.by)
        yield f"The labelled posts are uneven in {names}, so they are taken as stratified by it."


def collection(findings: Findings) -> str:
    """The posts and the model, as far as the table of answers shows them."""
    posts, whole = findings.survey.posts, findings.shares[0]
    learnt = int(findings.survey.counts.every.learnt.sum())
    return (
        f"A classifier answered {whole.posts:,} posts{described(posts.where)}. Its answers are in "
        f"{posts.path.name}, which does not name it."
        + f" It had been adapted to labelled posts, {learnt:,} of them among these."
        * posts.answers.has_learnt
    )


def design(findings: Findings) -> str:
    ways = dict.fromkeys(map(_drawn, findings.survey.gold.draws))
    return f"{findings.shares[0].labelled:,} of them were labelled. {' '.join(ways)}"


def _drawn(draw: Draw) -> str:
    if not draw.way:
        return (
            "How labelled posts were chosen is not recorded. They were treated as a random sample, "
            "and no sign was found that they are not."
        )
    if draw.way == SHUFFLED:
        return "Labelled posts are the first of a file that is said to be in a random order."
    source = f" from {draw.posts:,} posts{described(draw.where)}" * bool(draw.posts)
    return f"A sample was drawn {draw.words}, without replacement{source}."


def log_notes(findings: Findings) -> None:
    for note in (*notes(findings), *[not_a_share(findings)] * (not findings.has_gold)):
        log.warning(note)
