"""A changed run is built beside the present one, which answers until the new one is whole."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from exist_ensemble.run.card import write_card
from exist_ensemble.run.folder import RunFolder
from exist_ensemble.run.held_out_labels import labels_path
from exist_ensemble.run.manifest import MANIFEST_FILE
from exist_ensemble.run.timing import TIMING_FILE

_BASE = ".base.json"  # the manifest of the run that it started from


@dataclass(frozen=True)
class Replacement:
    """It touches only the files that training wrote, and none of the user's among them."""

    present: RunFolder

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.present.path / ".next")

    @property
    def is_begun(self) -> bool:
        base, manifest = self.folder.path / _BASE, self.present.path / MANIFEST_FILE
        return base.exists() and base.read_bytes() == manifest.read_bytes()

    def begin(self) -> None:
        """From a copy of the present run, unless an earlier command has begun."""
        if not self.is_begun:
            shutil.rmtree(self.folder.path, ignore_errors=True)
            _link(_own_files(self.present), self.present.path, self.folder.path)
            shutil.copyfile(self.present.path / MANIFEST_FILE, self.folder.path / _BASE)
        if self.present.work.exists() and not self.folder.work.exists():
            self.present.work.rename(self.folder.work)

    def finish(self) -> None:
        """The new run stays whole throughout, so after a kill the same command ends this."""
        new = _own_files(self.folder)
        stale = {*_own_files(self.present)} - {*new}
        shutil.rmtree(ready := self.folder.path / ".ready", ignore_errors=True)
        _link(new, self.folder.path, ready)
        try:
            self._move_in(new, stale, ready)
        except KeyboardInterrupt:  # which must not leave half of each run
            self._move_in(new, stale, ready)
            raise

    def _move_in(self, new: Iterable[Path], stale: Iterable[Path], ready: Path) -> None:
        run = self.present.path
        for name in stale:
            (run / name).unlink(missing_ok=True)
            with suppress(OSError):  # it stops at a folder that is not empty
                os.removedirs((run / name).parent)
        for name in (name for name in new if (ready / name).exists()):
            (run / name).parent.mkdir(parents=True, exist_ok=True)
            (ready / name).replace(run / name)
        write_card(run, self.present.manifest())
        with suppress(OSError):  # there is none, where every task is trained
            self.folder.work.rename(self.present.work)
        shutil.rmtree(self.folder.path, ignore_errors=True)


def _own_files(run: RunFolder) -> list[Path]:
    """From the run's root, with the manifest last."""
    manifest, found = run.manifest(), list[Path]()
    for group in manifest.groups.values():
        found += [labels_path(run.path, task) for task in group.recipe.tasks]
        for member in group.every_member:
            folder, entry = run.path / member.path, manifest.entry(member)
            found += [folder / name for name in entry.files] if entry else folder.rglob("*")
    found += [run.path / TIMING_FILE, run.path / MANIFEST_FILE]
    return [path.relative_to(run.path) for path in found if path.is_file()]


def _link(names: Iterable[Path], source: Path, target: Path) -> None:
    """A run's files are replaced and never changed, so two runs can share them."""
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            (target / name).hardlink_to(source / name)
        except OSError:  # a file system without links
            shutil.copy2(source / name, target / name)
