"""Which rows each member of the ensemble trains on, and which it holds out."""

from collections import Counter
from collections.abc import Collection, Sequence

from exist_ensemble.data.labelled import Labelled
from exist_ensemble.data.split import MIN_CLASS_ROWS, common_holdout, folds, stratified_split
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.members.member import Lesson, Member
from exist_ensemble.recipe import Recipe


def lessons_for(members: Sequence[Member], data: Labelled, recipe: Recipe) -> list[Lesson]:
    wordings = [row.wording for row in data.own]
    strata = [" ".join([row.language, *row.labels.values()]) for row in data.own]
    holdouts: dict[int | None, set[int]] = {}
    if recipe.holdout == "common":
        holdouts = {None: common_holdout(wordings, strata, recipe.validation_share)}
    elif isinstance(recipe.holdout, int):
        holdouts = dict(enumerate(folds(wordings, strata, recipe.holdout), start=1))
    return [_lesson(m, data, holdouts.get(m.fold), recipe.validation_share) for m in members]


def share_out(lessons: Sequence[Lesson], processes: int) -> list[list[Lesson]]:
    """Each process's whole members, in their given order, with about equal work for each."""

    def work(lesson: Lesson) -> float:
        return len(lesson.training) * lesson.member.training.num_train_epochs

    shares: list[list[Lesson]] = [[] for _ in range(processes)]
    for lesson in sorted(lessons, key=work, reverse=True):
        min(shares, key=lambda share: sum(map(work, share))).append(lesson)
    return [sorted(share, key=lessons.index) for share in shares]


def _lesson(
    member: Member, data: Labelled, holdout: Collection[int] | None, share: float
) -> Lesson:
    task, languages = member.task, member.base.languages
    labels = {
        number: row.labels[task.name]
        for number, row in enumerate([*data.own, *data.extra])
        if row.language in languages
    }
    targets = {n: task.classes.index(label) for n, label in labels.items() if label in task.classes}
    own = {number: target for number, target in targets.items() if number < len(data.own)}
    counts = Counter(labels[number] for number in own)
    rarest = min(task.classes, key=counts.__getitem__)
    if counts[rarest] < MIN_CLASS_ROWS:
        raise ExistError(
            f"{data.path}: the {task.name} class {rarest!r} is too small to split in "
            f"{listed(languages)}: expected at least {MIN_CLASS_ROWS} rows, found "
            f"{counts[rarest]}. Add rows, or train without this task or language."
        )
    if holdout is None:
        training, validation = stratified_split(own, share, member.seed)
        holdout = validation
    else:
        training = {number: target for number, target in own.items() if number not in holdout}
        validation = {number: target for number, target in own.items() if number in holdout}
    if not (training and validation):
        raise ExistError(
            f"{data.path} has too few distinct texts for {member.path}: of its {len(own)} rows, "
            f"{len(validation)} would be held out. Add rows, or change holdout or validation_share."
        )
    training |= {number: target for number, target in targets.items() if number not in own}
    return Lesson(member, training, validation, [number for number in labels if number in holdout])
