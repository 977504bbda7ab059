"""The members: each against the vote, their agreement, their number and their training."""

from collections.abc import Iterator, Sequence

import numpy as np

from exist_ensemble.ensemble.vote import MemberProbabilities, Probabilities, Rule
from exist_ensemble.report import figures
from exist_ensemble.report.blocks import Block, Chart, Grid
from exist_ensemble.report.data import ReportData
from exist_ensemble.scoring.aligned import AlignedLabels
from exist_ensemble.scoring.bootstrap import Rows
from exist_ensemble.scoring.metrics import LabelSets, f1

_SUBSETS = 50  # drawn for each size


def members(data: ReportData, aligned: AlignedLabels) -> Iterator[Block]:
    """On the posts to which the task truly applies, so that its parent's errors play no part."""
    task = aligned.task
    by_voter, rule = data.probabilities[task.name], data.rule(task)
    gold = aligned.gold.hard[:, task.first_class :]
    applies, metric = gold.any(axis=1), "Instance F1" if task.multi_label else "Accuracy"
    if len(by_voter) < 2 or not applies.any():
        return
    # Weights, calibration and thresholds were fitted to the whole ensemble.
    plain = rule if task.multi_label else Rule(majority=rule.majority)

    def chosen(
        voters: Sequence[str], rows: Rows, by: Rule = plain, language: str = ""
    ) -> LabelSets:
        probabilities: Probabilities = np.stack([by_voter[voter][rows] for voter in voters])
        winners = by.answers(
            MemberProbabilities(language, voters, probabilities, task.multi_label)
        ).winners
        return winners > 0 if task.multi_label else winners[:, None] == range(len(task.classes))

    def score(answers: LabelSets, rows: Rows) -> float:
        return float(f1(gold[rows], answers, axis=1).mean())  # of one label each, it is accuracy

    table, curves, charts, random = [], {}, [], np.random.default_rng(0)
    for language in np.unique(data.languages[applies]).tolist():
        rows = data.rows[applies & (data.languages == language)]
        voters = [voter for voter, own in by_voter.items() if not np.isnan(own[rows[0], 0])]
        vote = score(chosen(voters, rows, rule, language), rows)
        alone = {voter.partition("/")[2]: chosen([voter], rows) for voter in voters}
        table.append([f"The vote ({language})", f"{vote:.3f}", ""])
        for name, answers in alone.items():
            table.append([name, f"{(own := score(answers, rows)):.3f}", f"{own - vote:+.3f}"])
        if len(voters) < 2:
            continue
        sizes = np.arange(1, len(voters) + 1)
        orders = [random.permutation(voters).tolist() for _ in range(_SUBSETS)]
        subsets = [{tuple(sorted(order[:size])) for order in orders} for size in sizes]
        curves[language] = (
            sizes,
            [np.mean([score(chosen(s, rows), rows) for s in each]) for each in subsets],
        )
        same = np.array(
            [[(a == b).all(axis=1).mean() for b in alone.values()] for a in alone.values()]
        )
        caption = f"The percentage of {language} posts on which two members give the same answer."
        shade = np.interp(same, [min(same.min(), 0.9), 1], [0.1, 1])  # members mostly agree
        heatmap = figures.heatmap(100 * same, shade, [*alone])
        charts.append(Chart(f"agreement-{language}", caption, heatmap))
    caption = "Each member against the vote" + ", on the posts to which the task applies" * bool(
        task.parent
    )
    if not curves:
        return
    yield Grid("members", f"{caption}.", ["Member", metric, "Against the vote"], table)
    yield from charts
    yield Chart(
        "ensemble-size",
        f"{metric} of an unweighted vote against its size, averaged over subsets of the members "
        f"({', '.join(curves)}).",
        figures.lines(curves, "Members", metric),
    )


def training_curves(data: ReportData) -> Iterator[Block]:
    histories = {e.path: e.validation.history for e in data.manifest.members}
    histories = {path: epochs for path, epochs in histories.items() if len(epochs) > 1} or histories
    for field, name in (("training_loss", "Training loss"), ("loss", "Validation loss")):
        series = {
            path: ([each.epoch for each in epochs], [getattr(each, field) for each in epochs])
            for path, epochs in histories.items()
        }
        chart = figures.lines(series, "Epoch", name)
        yield Chart(name.lower().replace(" ", "-"), f"{name} of each member, by epoch.", chart)
