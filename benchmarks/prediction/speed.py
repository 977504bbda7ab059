"""`exist-ensemble predict` beside `pipeline()`, each as a whole process, on a file of posts.

The baseline is so slow that it gets one post in `--thin`. Its time inside `pipeline()` is scaled
up to the whole file, and its start-up is counted once. Each result is kept in OUT, so a second
command measures only what is missing.
"""

import json
import os
import shutil
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks.prediction.processes import measure
from exist_ensemble.data.labels import read_labels
from exist_ensemble.data.posts import Post, posts_of, read_input
from exist_ensemble.scoring.pairing import task_tables
from exist_ensemble.tasks import TASKS


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


def main(
    file: Path,
    out: Path,
    ensemble: Annotated[Path | None, typer.Option(help="A run of `best`.")] = None,
    paper: Annotated[Path | None, typer.Option(help="A base-size run of `paper`.")] = None,
    other: Annotated[list[Path] | None, typer.Option(help="A student, or any other run.")] = None,
    device: Device = Device.cpu,
    thin: int = 16,
    checked: Annotated[int, typer.Option(help="Posts on which to compare with fp32.")] = 1000,
) -> None:
    if device is Device.cpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    from benchmarks.hardware import hardware
    from benchmarks.prediction.arithmetic import share_of_peak

    if (machine := hardware())["device_type"] != device:
        raise typer.BadParameter("torch sees no CUDA device.")
    out.mkdir(parents=True, exist_ok=True)
    posts = posts_of(read_input(file))

    def kept(name: str, find: Callable[..., Any], *arguments: object) -> Any:
        if not (path := out / f"{name}.json").exists():
            path.write_text(json.dumps(find(*arguments)))
        return json.loads(path.read_text())

    compared = [run for run in (ensemble, paper) if run]
    runs = {
        r.name: kept(r.name, _ours, r, file, out, len(posts)) for r in (*compared, *(other or ()))
    }
    for run in compared:
        own = runs[run.name]
        own["pipeline_seconds"] = kept(f"{run.name}-pipeline", _baseline, run, posts, thin, out)
        own["times_pipeline"] = round(own["pipeline_seconds"] / own["seconds"], 1)
    if ensemble:
        own, some = runs[ensemble.name], posts[:: max(1, len(posts) // checked)]
        own["matmul"] = kept(f"{ensemble.name}-matmul", share_of_peak, ensemble, posts[::8])
        own["same_as_fp32"] = kept(f"{ensemble.name}-fp32", _same_as_fp32, ensemble, some, out)
    for own in (runs[run.name] for run in other or ()):
        if paper:
            own["times_paper_pipeline"] = round(
                runs[paper.name]["pipeline_seconds"] / own["seconds"], 1
            )
        if ensemble:
            own["cold_start_share"] = round(
                own["cold_start"] / runs[ensemble.name]["cold_start"], 2
            )
    print(json.dumps(machine | {"posts": len(posts), "runs": runs}, indent=2))


def _ours(run: Path, file: Path, out: Path, posts: int) -> dict[str, float]:
    text = ("--text", "The meeting was moved to Thursday.")
    starts = [measure("exist_ensemble", "predict", "--run", run, *text).seconds for _ in range(2)]
    whole = measure(
        "exist_ensemble", "predict", file, "--run", run, "--team", "team", "--out", out / run.name
    )
    return {
        "seconds": round(whole.seconds, 1),
        "posts_a_second": round(posts / whole.seconds, 1),
        "peak_megabytes": round(whole.megabytes),
        "run_megabytes": round(sum(path.stat().st_size for path in run.rglob("*")) / 1e6),
        "cold_start": round(starts[-1], 1),  # the first brings the files into the system's cache
    }


def _baseline(run: Path, posts: list[Post], thin: int, out: Path) -> float:
    some = posts[::thin]
    whole = measure("benchmarks.prediction.pipeline_script", run, _saved(some, out))
    return round(whole.seconds + float(whole.output) * (len(posts) / len(some) - 1), 1)


def _same_as_fp32(run: Path, posts: list[Post], out: Path) -> dict[str, float]:
    """The share of the timed submission's labels that the same members give in fp32."""
    exact, manifest = out / "fp32", json.loads((run / "run.json").read_text())
    shutil.rmtree(exact, ignore_errors=True)
    exact.mkdir()
    for folder in (path for path in run.iterdir() if path.is_dir()):
        (exact / folder.name).symlink_to(folder.resolve())
    manifest["parts"]["ensemble"]["recipe"]["tasks"]["task1"]["training"]["bf16"] = False
    (exact / "run.json").write_text(json.dumps(manifest))
    answers = ("--team", "team", "--out", exact / "answers")
    measure("exist_ensemble", "predict", _saved(posts, out), "--run", exact, *answers)
    shares = {"posts": len(posts)}
    for name, task in TASKS.items():
        tables = (task_tables(folder)[name] for folder in (exact / "answers", out / run.name))
        right, ours = (dict(zip(t.ids(), read_labels(t, task), strict=True)) for t in tables)
        shares[name] = round(
            sum(ours[id_] == label for id_, label in right.items()) / len(right), 4
        )
    return shares


def _saved(posts: list[Post], out: Path) -> Path:
    rows = ({"id": post.id, "language": post.language, "text": post.text} for post in posts)
    (path := out / "some.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


if __name__ == "__main__":
    typer.run(main)
