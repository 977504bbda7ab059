"""A new task from a few labels: `adapt` beside SetFit, on EXIST 2021's five categories.

Both learn from the same sexist posts of POOL, and are scored on the same ones of TEST. The time is
that of the CPU, from loading the encoder to a fitted model. SetFit is no dependency: install it.
"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import typer
from sklearn.metrics import accuracy_score, f1_score

import exist_ensemble
from exist_ensemble.data.text.normalise import wording

BODY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def adapted(labelled: pd.DataFrame, folder: str):
    run = exist_ensemble.adapt(labelled, run=Path(folder, "run"), tasks="task2")
    return lambda posts: exist_ensemble.load(run).predict_frame(posts)["task2"]


def setfit(labelled: pd.DataFrame, folder: str, iterations: int):
    import torch
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    from benchmarks.hardware import half_precision

    model = SetFitModel.from_pretrained(BODY)
    # They are four fifths of the weights, and would take half of the time.
    model.model_body[0].auto_model.get_input_embeddings().requires_grad_(False)
    options = {"num_iterations": iterations, "save_strategy": "no", "report_to": "none"}
    rows = Dataset.from_dict({"text": [*labelled["text"]], "label": [*labelled["task2"]]})
    arguments = TrainingArguments(folder, show_progress_bar=False, **options)
    trainer = Trainer(model=model, args=arguments, train_dataset=rows)
    with torch.autocast("cpu", enabled=half_precision() == "bfloat16", cache_enabled=False):
        trainer.train_embeddings([*rows["text"]], [*rows["label"]])
    trainer.train_classifier([*rows["text"]], [*rows["label"]])
    return lambda posts: model.predict([*posts["text"]])


def main(
    pool: Path,
    test: Path,
    method: str,
    sizes: list[int],
    seeds: int = 1,
    iterations: int = 5,
    tested: int = 1000,
) -> None:
    """METHOD is adapt or setfit, which makes two pairs a post in each of its iterations."""
    known, unseen = (
        pd.read_csv(file, sep="\t").query("task1 == 'sexist'")[["text", "language", "task2"]]
        for file in (pool, test)
    )
    known = known[~known["text"].map(wording).isin(unseen["text"].map(wording))]
    unseen = unseen.sample(tested, random_state=0)
    if method == "setfit":
        import setfit as _  # noqa: F401 (so that importing torch is not timed)
    for seed in range(seeds):
        for size in sizes:
            labelled, start = known.sample(size, random_state=seed), time.process_time()
            with TemporaryDirectory() as folder:
                options = {"iterations": iterations} if method == "setfit" else {}
                predict = {"adapt": adapted, "setfit": setfit}[method](labelled, folder, **options)
                seconds = round(time.process_time() - start, 1)
                both = [*unseen["task2"]], [*predict(unseen[["text", "language"]])]
            found = {
                "accuracy": accuracy_score(*both),
                "macro_f1": f1_score(*both, average="macro"),
            }
            row = {"method": method, "labels": size, "seed": seed, "cpu_seconds": seconds}
            print(json.dumps(row | {k: round(v, 4) for k, v in found.items()}), flush=True)


if __name__ == "__main__":
    typer.run(main)
