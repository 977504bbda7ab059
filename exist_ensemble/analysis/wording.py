"""Findings in words, for the terminal and the page."""

from exist_ensemble.analysis.shares import Agreement, Findings, Share

_PLAIN_YES = ("yes", "true", "1")


def subject(share: Share) -> str:
    """What the posts are: "sexist", and not "yes"."""
    if share.label.casefold() not in _PLAIN_YES:
        return share.label
    return "sexist" if share.task == "task1" else share.task


def percent(value: float) -> str:
    """A share that is not quite none or all of the posts does not look so."""
    shown = f"{value:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(shown, shown) if 0 < value < 1 else shown


def interval(found: Share | Agreement) -> str:
    if found.low is None or found.high is None:
        return ""
    return f"{100 * found.low:.1f} to {100 * found.high:.1f}"


def estimated(share: Share) -> str:
    return percent(share.estimate) if share.labelled and share.estimate is not None else "unknown"


def part_name(share: Share) -> str:
    group = None if share.group is None else share.group or "(blank)"
    period = None if share.period is None else share.period or "(no time)"
    return ", ".join(filter(None, (group, period))) or "all"


def not_a_share(findings: Findings) -> str:
    return (
        f"The share that the model flagged is not the share of {subject(findings.shares[0])} "
        "posts: its mistakes do not cancel out, and can make it several times too high or too "
        "low. For an estimate, label what `sample` draws, and give it to `estimate` as --gold."
    )


def more_labels(findings: Findings) -> str:
    wholes = (s for s in findings.shares if s.group is None and s.period is None)
    more = max(share.labels_needed or 0 for share in wholes)
    width = f"{100 * findings.question.width:g} points wide"
    if not more:
        return f"No more labels are needed for an overall interval {width}."
    return f"An overall interval {width} needs about {more:,} more label{'s' * (more > 1)}."
