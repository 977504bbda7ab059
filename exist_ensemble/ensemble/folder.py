"""The run folder on disk. Every change is a rename, so a kill at any moment leaves it usable."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from exist_ensemble.ensemble.card import write_card
from exist_ensemble.ensemble.manifest import MANIFEST_FILE, Manifest, MemberEntry, read_manifest
from exist_ensemble.ensemble.part import Part
from exist_ensemble.errors import ExistError, accessing, listed
from exist_ensemble.files import drafting
from exist_ensemble.members.member import VALIDATION_FILE, Base, Member, Validation


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def _work(self) -> Path:
        """Everything that only an unfinished run needs."""
        return self.path / ".work"

    def checkpoints(self, part: str, member: Member) -> Path:
        return self._work / part / "checkpoints" / member.path

    def frozen(self, part: str, base: Base) -> Path:
        return self._work / part / "frozen" / f"{base.name}.safetensors"

    def adapted(self, part: str, base: Base) -> Path:
        return self._work / part / "adapted" / base.name

    def missing_files(self, member: Member) -> list[str]:
        files = (f"{member.path}/{name}" for name in (*member.files, VALIDATION_FILE))
        return [file for file in files if not (self.path / file).is_file()]

    def complete_tasks(self, part: Part) -> list[str]:
        """The part's tasks that have all of their members."""
        tasks = part.recipe.tasks
        return [t for t in tasks if not any(map(self.missing_files, part.members_of([t])))]

    def resumes(self, name: str, wanted: Part, overwrite: bool) -> bool:
        """Whether `wanted` continues the part `name` here, or starts it afresh. Changes nothing."""
        if not (existing := self._manifest().parts.get(name)):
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

    def _manifest(self) -> Manifest:
        """The run here, or an empty one where a run may be started."""
        with accessing(self.path, "use the run folder"):
            names = (
                sorted(entry.name for entry in self.path.iterdir()) if self.path.exists() else []
            )
        if MANIFEST_FILE not in names:
            if foreign := [name for name in names if not name.startswith(".")]:
                raise ExistError(
                    f"{self.path} is not a run, and already holds {listed(foreign, most=3)}. "
                    "Train into a new or empty folder."
                )
            return Manifest()
        return read_manifest(self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other trainings out. The system frees the lock when its holder dies."""
        lock = FileLock(self.path / ".lock", blocking=False)
        with accessing(self.path, "write"):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout as error:
                raise ExistError(
                    f"Another training is writing to {self.path}. Wait for it to end, or train "
                    "into another folder."
                ) from error
        try:
            yield
        finally:
            lock.release()

    def begin(self, name: str, wanted: Part, tasks: list[str], overwrite: bool) -> None:
        """Mark the tasks that lack a member as in training, clearing away a part being replaced."""
        manifest = self._manifest()
        if not self.resumes(name, wanted, overwrite):
            old = manifest.parts.get(name)
            manifest = manifest.with_part(name, None).with_part(name, wanted)
            folders = (
                {Path(m.path).parts[0] for m in old.members_of(old.recipe.tasks)} if old else ()
            )
            for path in (*(self.path / folder for folder in folders), self._work / name):
                self._discard(path)
        lacking = [member for member in manifest.members_of(tasks) if self.missing_files(member)]
        started = {*tasks, *manifest.tasks}
        unfinished = {task for member in lacking for task in member.serves if task in started}
        self._write(manifest, dict.fromkeys(sorted(unfinished), "training"))

    def drafting(self, member: Member) -> AbstractContextManager[Path]:
        self._discard(self.path / member.path)  # one that has lost a file is being trained again
        return drafting(self.path / member.path, beside=self._work / "drafts")

    def finish(self, name: str, tasks: list[str], conclusion: dict[str, object]) -> None:
        """Mark the tasks as trained, update the part, and delete what no training will need."""
        manifest = read_manifest(self.path)
        part = manifest.parts[name].model_copy(update=conclusion)
        # A member that serves both tasks may have completed the other one too.
        whole = [task for task in self.complete_tasks(part) if task in manifest.tasks]
        states = dict.fromkeys([*tasks, *whole], "trained")
        manifest = self._write(manifest.with_part(name, part), states)
        write_card(self.path, manifest)
        trained = {*manifest.in_state("trained")}
        done = [each for each, part in manifest.parts.items() if trained >= {*part.recipe.tasks}]
        spent = ["drafts", *done, *(f"{name}/checkpoints/{task}" for task in tasks)]
        for path in [""] if done == list(manifest.parts) else spent:
            shutil.rmtree(self._work / path, ignore_errors=True)

    def _write(self, manifest: Manifest, states: dict[str, str]) -> Manifest:
        members = tuple(
            MemberEntry(path=member.path, validation=self.validation(member))
            for part in manifest.parts.values()
            for member in part.members_of(part.recipe.tasks)
            if not self.missing_files(member)
        )
        manifest = manifest.model_copy(
            update={"tasks": manifest.tasks | states, "members": members}
        )
        with drafting(self.path / MANIFEST_FILE, beside=self._work / "drafts") as draft:
            draft.write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        return manifest

    def validation(self, member: Member) -> Validation:
        path = self.path / member.path / VALIDATION_FILE
        try:
            return Validation.model_validate_json(path.read_bytes())
        except ValueError as error:
            raise ExistError(f"{path} is damaged. Delete it to train that member again.") from error

    def _discard(self, path: Path) -> None:
        """Move a folder out of the way before deleting it, so that half of one is never used."""
        if path.exists():
            self._work.mkdir(exist_ok=True)
            with accessing(path, "remove"), TemporaryDirectory(dir=self._work) as bin_:
                path.rename(Path(bin_, path.name))
