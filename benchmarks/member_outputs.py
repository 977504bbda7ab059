"""Copy each finished member's held-out probabilities out of a run, even while it trains.

They are all that a vote needs, and small enough to keep when the run itself is not.
"""

import json
from pathlib import Path

import typer

from exist_ensemble.run.member_files import PROBABILITIES_FILE, HeldOutScores


def main(run: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for file in run.glob(f"[!.]*/*/*/{PROBABILITIES_FILE}"):
        scores, path = HeldOutScores.read(file.parent), file.parent.relative_to(run)
        record = {
            "member": path.as_posix(),
            "validation": scores.validation.model_dump(),
            "rows": scores.rows.tolist(),
            "probabilities": scores.probabilities.astype(float).round(4).tolist(),
        }
        (out / f"{'-'.join(path.parts[1:])}.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    typer.run(main)
