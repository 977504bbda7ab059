"""The run folder on disk. Every change is a rename, so a kill at any moment leaves it usable."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError, accessing, listed
from exist_ensemble.files import atomic_write
from exist_ensemble.run.card import write_card
from exist_ensemble.run.manifest import MANIFEST_FILE, Manifest, read_manifest
from exist_ensemble.run.member_files import (
    PROBABILITIES_FILE,
    VALIDATION_FILE,
    HeldOutScores,
    MemberEntry,
)
from exist_ensemble.run.task_group import TaskGroup


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def work(self) -> Path:
        """Everything that only an unfinished run needs."""
        return self.path / ".work"

    def checkpoints(self, member: Member) -> Path:
        return self.work / member.spec.group / "checkpoints" / member.path

    def first_fit(self, member: Member) -> Path:
        """The held-out scores of a member that has yet to be refitted."""
        return self.checkpoints(member) / "first"

    def manifest(self) -> Manifest:
        """The run here, or an empty one where a run may be started."""
        with accessing(self.path, "use the run folder"):
            names = sorted(each.name for each in self.path.iterdir()) if self.path.exists() else []
        if MANIFEST_FILE in names:
            return read_manifest(self.path)
        if foreign := [name for name in names if not name.startswith(".")]:
            raise ExistError(
                f"{self.path} is not a run, and already holds {listed(foreign, most=3)}. "
                "Train into a new or empty folder."
            )
        return Manifest()

    def lacking(self, members: list[Member]) -> list[Member]:
        manifest = self.manifest()
        return [member for member in members if manifest.missing_files(self.path, member)]

    def kept(self, name: str, wanted: TaskGroup, overwrite: bool) -> list[Member]:
        """The finished members here that `wanted` can use. Refuses to lose any, or their vote."""
        manifest = self.manifest()
        for other, group in manifest.with_group(name, None).groups.items():
            if shared := group.recipe.tasks.keys() & wanted.recipe.tasks.keys():
                raise ExistError(
                    f"{self.path} has {listed(sorted(shared))} in its part {other!r} already.",
                    "Rename the task, or train into another folder.",
                )
        if not (old := manifest.groups.get(name)):
            return []
        differences, same, every = (
            old.differences(wanted),
            self._same(old, wanted),
            old.every_member,
        )
        lacking = self.lacking(every)
        finished = [member for member in every if member not in lacking]
        begun = [member for member in lacking if any(self.checkpoints(member).glob("*/*"))]
        if not (lost := [member.path for member in finished + begun if member not in same]):
            is_revoted = bool(same) and old.recipe.vote != wanted.recipe.vote
            replaced = "its vote, and keep its members," * is_revoted
        else:
            replaced = (
                f"{listed(lost, most=3)}, and keep the other members," if same else "that run"
            )
        if replaced and not overwrite:
            raise ExistError(
                f"{self.path} holds a run that differs in {listed(differences, most=4)}. Train "
                f"into another folder, or replace {replaced} with --overwrite (make: OVERWRITE=1)."
            )
        return [member for member in finished if member in same]

    def is_changed_by(self, name: str, wanted: TaskGroup) -> bool:
        """Whether training `wanted` here would do more than add what is lacking."""
        if not (old := self.manifest().groups.get(name)):
            return False
        incomplete = ((self.path / each.path).exists() for each in self.lacking(old.every_member))
        return bool(old.differences(wanted)) or any(incomplete)

    def begin(self, name: str, wanted: TaskGroup, tasks: list[str], overwrite: bool) -> None:
        """Clear away what is replaced, and mark the tasks that lack a member as in training."""
        manifest, kept = self.manifest(), self.kept(name, wanted, overwrite)
        old, members = manifest.groups.get(name), wanted.every_member
        before = old.every_member if old else []
        lacking = [member for member in wanted.members_of(tasks) if member not in kept]
        unfinished = {task for member in lacking for task in member.serves}
        same = self._same(old, wanted) if old else []
        for member in (member for member in before if member not in same):
            self._discard(self.checkpoints(member))
            refit = replace(member, refit=True)
            if old and refit in members and old.fingerprint(refit) == wanted.fingerprint(refit):
                self._keep_scores(member, manifest)
            self._discard(self.path / member.path)
        if not (old and same):
            manifest = manifest.with_group(name, None)
        elif {*members} == {*before} == {*same}:  # a new vote comes with its rules, at the end
            wanted = old.model_copy(update={"revisions": wanted.revisions})
        else:
            unfinished = {*wanted.recipe.tasks}  # whose vote has to be fitted again
        self._discard(*(self.path / member.path for member in lacking))
        states = dict.fromkeys(sorted(unfinished & {*tasks, *manifest.tasks}), "training")
        self.record(manifest.with_group(name, wanted), states)

    def finish(self, name: str, group: TaskGroup, tasks: list[str]) -> None:
        """Mark the tasks as trained, and delete what no training will need."""
        manifest = self.manifest().with_group(name, group)
        # A member that serves both tasks may have completed the other one too.
        started = [task for task in group.recipe.tasks if task in (*tasks, *manifest.tasks)]
        whole = [task for task in started if not self.lacking(group.members_of([task]))]
        write_card(self.path, manifest := self.record(manifest, dict.fromkeys(whole, "trained")))
        trained = {*manifest.in_state("trained")}
        done = [each for each, own in manifest.groups.items() if trained >= {*own.recipe.tasks}]
        for path in [""] if done == list(manifest.groups) else ["drafts", *done]:
            shutil.rmtree(self.work / path, ignore_errors=True)

    def record(self, manifest: Manifest, states: dict[str, str]) -> Manifest:
        """Write the manifest, with an entry for each member that is on disk."""
        members = [member for group in manifest.groups.values() for member in group.every_member]
        with accessing(self.path, "read"):
            entries = tuple(
                manifest.entry(member) or MemberEntry.of(self.path, member.path, member.spec.kind)
                for member in members
                if (self.path / member.path / VALIDATION_FILE).is_file()
            )
        manifest = manifest.model_copy(
            update={"tasks": manifest.tasks | states, "members": entries}
        )
        with atomic_write(self.path / MANIFEST_FILE) as draft:
            draft.write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        return manifest

    def _same(self, old: TaskGroup, wanted: TaskGroup) -> list[Member]:
        """A fitted vote needs held-out probabilities, which formats before 5 may not have."""
        entries = self.manifest().members if wanted.recipe.vote.is_fitted else ()
        unscored = {entry.path for entry in entries if PROBABILITIES_FILE not in entry.files}
        return [member for member in old.members_kept_by(wanted) if member.path not in unscored]

    def _keep_scores(self, member: Member, manifest: Manifest) -> None:
        """A finished member is the first fit of its refitted form."""
        if (self.path / member.path / PROBABILITIES_FILE).exists():
            scores = HeldOutScores.read(self.path / member.path, manifest.entry(member))
            with atomic_write(self.first_fit(member)) as draft:
                scores.write(draft)

    def _discard(self, *paths: Path) -> None:
        """Move each out of the way before deleting it, so that half of one is never used."""
        for path in filter(Path.exists, paths):
            self.work.mkdir(exist_ok=True)
            with accessing(path, "remove"), TemporaryDirectory(dir=self.work) as bin_:
                path.rename(Path(bin_, path.name))
