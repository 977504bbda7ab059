"""`exist-ensemble predict` beside `pipeline()`, each as a whole process, on a file of posts.

Each result is kept in OUT, so a second command measures only what is missing.
"""

import json
import os
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks.prediction.processes import measure
from exist_ensemble.data.posts import Post, posts_of, read_input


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
    thin: Annotated[int, typer.Option(min=1, help="pipeline() runs one batch in this many.")] = 16,
    thin_runs: Annotated[int, typer.Option(min=1, help="A run gets one post in this many.")] = 1,
    checked: Annotated[
        int, typer.Option(min=1, help="Posts to predict in both precisions.")
    ] = 1000,
) -> None:
    if device is Device.cpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    from benchmarks.hardware import hardware
    from benchmarks.prediction.arithmetic import share_of_peak
    from benchmarks.prediction.rounding import agreement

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
        run.name: kept(run.name, _ours, run, file, posts, thin_runs, out)
        for run in (*compared, *(other or ()))
    }
    for run in compared:
        own = runs[run.name]
        own["pipeline_seconds"] = kept(f"{run.name}-pipeline", _baseline, run, file, thin)
        own["times_pipeline"] = round(own["pipeline_seconds"] / own["seconds"], 1)
    if ensemble:
        own = runs[name := ensemble.name]
        own["matmul"] = kept(f"{name}-matmul", share_of_peak, ensemble, posts[::8])
        own["same_as_fp32"] = kept(f"{name}-fp32", agreement, ensemble, posts, out / name, checked)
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


def _ours(run: Path, file: Path, posts: list[Post], thin: int, out: Path) -> dict[str, float]:
    """With `thin`, the time beyond a cold start is scaled up to the whole file."""
    text = ("--text", "The meeting was moved to Thursday.")
    # The first brings the files into the system's cache.
    *_, cold = [measure("exist_ensemble", "predict", "--run", run, *text).seconds for _ in range(2)]
    some = posts[::thin]
    answers = ("--team", "team", "--out", out / run.name)
    source = _saved(some, out) if thin > 1 else file
    whole = measure("exist_ensemble", "predict", source, "--run", run, *answers)
    seconds = cold + (whole.seconds - cold) * len(posts) / len(some)
    return {
        "timed_posts": len(some),
        "seconds": round(seconds, 1),
        "posts_a_second": round(len(posts) / seconds, 1),
        "run_megabytes": round(sum(path.stat().st_size for path in run.rglob("*")) / 1e6),
        "cold_start": round(cold, 1),
    }


def _baseline(run: Path, file: Path, thin: int) -> float:
    whole = measure("benchmarks.prediction.pipeline_script", run, file, thin)
    return round(whole.seconds + float(whole.output), 1)


def _saved(posts: list[Post], out: Path) -> Path:
    rows = ({"id": post.id, "language": post.language, "text": post.text} for post in posts)
    (path := out / "some.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


if __name__ == "__main__":
    typer.run(main)
