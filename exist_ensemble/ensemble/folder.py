"""The run folder on disk. Every change is a rename, so a kill at any moment leaves it usable."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from exist_ensemble.ensemble.manifest import MANIFEST_FILE, Manifest, MemberEntry, read_manifest
from exist_ensemble.errors import ExistError, accessing, listed
from exist_ensemble.files import drafting
from exist_ensemble.members.member import MEMBER_FILES, VALIDATION_FILE, Member, Validation
from exist_ensemble.tasks import TASKS


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def _work(self) -> Path:
        """Everything that only an unfinished run needs."""
        return self.path / ".work"

    def checkpoints(self, member: Member) -> Path:
        return self._work / "checkpoints" / member.path

    def frozen_states(self, language: str) -> Path:
        return self._work / "frozen" / f"{language}.safetensors"

    def missing_files(self, member: Member) -> list[str]:
        files = (f"{member.path}/{name}" for name in MEMBER_FILES)
        return [file for file in files if not (self.path / file).is_file()]

    def resumable(self, wanted: Manifest, overwrite: bool) -> Manifest | None:
        """The run here if `wanted` continues it, or None to start afresh. Changes nothing."""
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
            return None
        existing = read_manifest(self.path)
        if not (differences := existing.differences(wanted)):
            return existing
        if not overwrite:
            raise ExistError(
                f"{self.path} holds a run that differs in {listed(differences, most=4)}. Train "
                "into another folder, or replace that run with --overwrite (make: OVERWRITE=1)."
            )
        return None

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

    def begin(self, wanted: Manifest, tasks: list[str], overwrite: bool) -> None:
        """Mark the tasks that lack a member as in training, clearing away a run being replaced."""
        manifest = self.resumable(wanted, overwrite)
        if manifest is None:
            manifest = wanted
            for path in (*(self.path / name for name in TASKS), *self._work.glob("*")):
                self._discard(path)
        unfinished = {m.task.name for m in manifest.members_of(tasks) if self.missing_files(m)}
        self._write(manifest, dict.fromkeys(sorted(unfinished), "training"))

    def drafting(self, member: Member) -> AbstractContextManager[Path]:
        self._discard(self.path / member.path)  # one that has lost a file is being trained again
        return drafting(self.path / member.path, beside=self._work / "drafts")

    def finish(self, tasks: list[str]) -> None:
        """Mark the tasks as trained, and delete what no later training will need."""
        manifest = self._write(read_manifest(self.path), dict.fromkeys(tasks, "trained"))
        if manifest.in_state("trained") == list(manifest.recipe.tasks):
            shutil.rmtree(self._work)
        else:
            for path in (self._work / "drafts", *(self._work / "checkpoints" / t for t in tasks)):
                shutil.rmtree(path, ignore_errors=True)

    def _write(self, manifest: Manifest, states: dict[str, str]) -> Manifest:
        members = tuple(
            MemberEntry(path=member.path, validation=self._validation(member))
            for member in manifest.members_of(list(manifest.recipe.tasks))
            if not self.missing_files(member)
        )
        manifest = manifest.model_copy(
            update={"tasks": manifest.tasks | states, "members": members}
        )
        with drafting(self.path / MANIFEST_FILE, beside=self._work / "drafts") as draft:
            draft.write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        return manifest

    def _validation(self, member: Member) -> Validation:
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
