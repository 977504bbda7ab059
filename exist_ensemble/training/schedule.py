"""Which process trains which member."""

from collections.abc import Mapping, Sequence

from exist_ensemble.ensemble.member import MemberSpec
from exist_ensemble.errors import ExistError
from exist_ensemble.models.fitted import MemberSplit
from exist_ensemble.models.kind import Kind
from exist_ensemble.processes import ProcessGroup
from exist_ensemble.progress import log
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.training.plan import Plan


def own_share(
    plan: Plan, kinds: Mapping[MemberSpec, Kind], folder: RunFolder, processes: ProcessGroup
) -> tuple[list[MemberSplit], ProcessGroup]:
    """This process's members, and the processes that train each of them together."""
    lacking = folder.lacking([split.member for split in plan.splits])
    view = bool(folder.manifest().groups), [member.path for member in lacking]
    if any(other != view for other in processes.gather(view)):
        raise ExistError(
            f"The processes do not all see the same {folder.path}. On several machines, put the "
            "run folder on a file system that they share."
        )
    splits, together = [split for split in plan.splits if split.member in lacking], processes
    if processes.is_main and (kept := len(plan.splits) - len(splits)):
        log.info(f"Keeping {kept} finished of {len(plan.splits)} members.")
    # All members count, not only lacking ones, so a resumed run trains them as it began to.
    if len(plan.splits) >= processes.count:
        splits = assign(splits, kinds, processes.count)[processes.index]
        together = ProcessGroup()
    if processes.count > 1:
        how = "whole" if together.count == 1 else f"data-parallel with {together.count - 1} more"
        log.info(f"Process {processes.index} trains {len(splits)} members, {how}.")
    if rows := [len(split.training) for split in splits if len(split.training) < together.count]:
        raise ExistError(
            f"{min(rows)} training rows cannot feed {together.count} processes. Use fewer."
        )
    return splits, together


def assign(
    splits: Sequence[MemberSplit], kinds: Mapping[MemberSpec, Kind], count: int
) -> list[list[MemberSplit]]:
    """Each process's whole members, in their given order, with about equal work for each."""

    def work(split: MemberSplit) -> float:
        rows = len(split.training) * split.member.training.num_train_epochs
        return rows * kinds[split.member.spec].training_cost

    shares: list[list[MemberSplit]] = [[] for _ in range(count)]
    for split in sorted(splits, key=work, reverse=True):
        min(shares, key=lambda share: sum(map(work, share))).append(split)
    return [sorted(share, key=splits.index) for share in shares]
