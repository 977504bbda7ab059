"""The run folder on disk. Every change is a rename, so a kill at any moment leaves it usable."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from exist_ensemble.ensemble.member import Member
from exist_ensemble.errors import ExistError, accessing, listed
from exist_ensemble.files import atomic_write
from exist_ensemble.run.card import write_card
from exist_ensemble.run.manifest import MANIFEST_FILE, Manifest, read_manifest
from exist_ensemble.run.member_files import VALIDATION_FILE, MemberEntry
from exist_ensemble.run.task_group import TaskGroup


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def work(self) -> Path:
        """Everything that only an unfinished run needs."""
        return self.path / ".work"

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

    def resumes(self, name: str, wanted: TaskGroup, overwrite: bool) -> bool:
        """Whether `wanted` continues the group `name` here, or replaces it. Changes nothing."""
        if not (existing := self.manifest().groups.get(name)):
            return False
        differences = existing.differences(wanted)
        same_members = all(key.startswith("vote.") for key in differences)
        if differences and not overwrite:
            replaced = "its vote, and keep its members," if same_members else "that run"
            raise ExistError(
                f"{self.path} holds a run that differs in {listed(differences, most=4)}. Train "
                f"into another folder, or replace {replaced} with --overwrite (make: OVERWRITE=1)."
            )
        return same_members

    def begin(self, name: str, wanted: TaskGroup, tasks: list[str], overwrite: bool) -> None:
        """Mark the tasks that lack a member as in training, clearing away what is replaced."""
        manifest, lacking = self.manifest(), wanted.members_of(tasks)
        old = manifest.groups.get(name)
        if old and self.resumes(name, wanted, overwrite):
            group = old.model_copy(update={"revisions": old.revisions | wanted.revisions})
            lacking = self.lacking(lacking)
            self._discard(*(self.path / member.path for member in lacking))
        else:
            group, manifest = wanted, manifest.with_group(name, None)
            members = old.members_of(old.recipe.tasks) if old else ()
            self._discard(
                self.work / name, *(self.path / m.path.partition("/")[0] for m in members)
            )
        unfinished = {task for member in lacking for task in member.serves} & {
            *tasks,
            *manifest.tasks,
        }
        self.record(manifest.with_group(name, group), dict.fromkeys(sorted(unfinished), "training"))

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
        tasks = [task for group in manifest.groups.values() for task in group.recipe.tasks]
        with accessing(self.path, "read"):
            entries = tuple(
                manifest.entry(member) or MemberEntry.of(self.path, member.path, member.spec.kind)
                for member in manifest.members_of(tasks)
                if (self.path / member.path / VALIDATION_FILE).is_file()
            )
        manifest = manifest.model_copy(
            update={"tasks": manifest.tasks | states, "members": entries}
        )
        with atomic_write(self.path / MANIFEST_FILE) as draft:
            draft.write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        return manifest

    def _discard(self, *paths: Path) -> None:
        """Move each folder out of the way before deleting it, so that half of one is never used."""
        for path in filter(Path.exists, paths):
            self.work.mkdir(exist_ok=True)
            with accessing(path, "remove"), TemporaryDirectory(dir=self.work) as bin_:
                path.rename(Path(bin_, path.name))
