"""What a training shares with the others of its series, such as folds or trials."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from exist_ensemble.ensemble.member import Member
from exist_ensemble.models.fitted import Epoch, Tracking
from exist_ensemble.run.folder import RunFolder


@dataclass(frozen=True)
class Series:
    shared: Path
    """The folder for the work that their members share."""
    logs: Path
    on_epoch: Callable[[Member, Epoch], None] | None = None


def logs_folder(name: str, default: Path) -> Path:
    """The Trainer's own variable says where TensorBoard's curves go, if it is set."""
    root = os.environ.get("TENSORBOARD_LOGGING_DIR")
    return Path(root, name).expanduser() if root else default


def tracking(member: Member, folder: RunFolder, run: Path, series: Series | None) -> Tracking:
    own = run / "logs"
    if not folder.checkpoints(member).exists():  # the curve of the member that it replaces
        shutil.rmtree(own / member.path, ignore_errors=True)
    logs = series.logs if series else logs_folder(run.resolve().name, own)
    on_epoch = partial(series.on_epoch, member) if series and series.on_epoch else None
    return Tracking(member.report_to, logs / member.path, on_epoch)
