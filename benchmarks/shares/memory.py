"""The time and peak memory of `estimate`, as a whole process, on made-up answers of each size."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import typer


def write_answers(path: Path, rows: int) -> None:
    """In 20 forums and 12 months."""
    with path.open("w") as file:
        file.write("id,sexist,sexist_scores.no,sexist_scores.yes,forum,posted\n")
        for n in range(rows):
            p, posted = n % 997 / 1000, 1_704_067_200 + n * 7919 % 31_000_000
            file.write(f"{n},{'yes' if p > 0.5 else 'no'},{1 - p:.3f},{p},f{n % 20},{posted}\n")


def main(sizes: list[int]) -> None:
    for rows in sizes:
        with TemporaryDirectory() as folder:
            write_answers(answers := Path(folder, "answers.csv"), rows)
            labels = (
                f"{n},{'yes' if n % 997 > 800 or n % 29 == 0 else 'no'}\n"
                for n in Random(0).sample(range(rows), 300)
            )
            (gold := Path(folder, "gold.csv")).write_text("id,sexist\n" + "".join(labels))
            options = ["--gold", gold, "--by", "forum", "--time", "posted", "--json"]
            command, start = [sys.executable, "-m", "exist_ensemble", "estimate"], time.monotonic()
            with subprocess.Popen([*command, answers, *options], stdout=subprocess.PIPE) as child:
                assert json.load(child.stdout)[0]["posts"] == rows
                usage = os.wait4(child.pid, 0)[2]
        seconds = {"seconds": round(time.monotonic() - start), "cpu_seconds": round(usage.ru_utime)}
        print(json.dumps({"rows": rows, **seconds, "peak_mb": usage.ru_maxrss // 1024}))


if __name__ == "__main__":
    typer.run(main)
