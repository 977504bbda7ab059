"""The ready model's scores, with bootstrap intervals. DATA also holds exist2024/ and dynahate/.

Without --test it reads only the sets that may be used to choose a model.
"""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import exist_ensemble
from exist_ensemble.data.posts import Post
from exist_ensemble.inference.loop import answer_every
from exist_ensemble.inference.model import READY, Model
from exist_ensemble.report.behaviour import flagged_shares
from exist_ensemble.scoring.bootstrap import Rows, intervals
from exist_ensemble.scoring.metrics import calibration_error, overall
from ready import sources


def main(data: Path, run: Path = READY, test: bool = False) -> None:
    model = exist_ensemble.load(run)
    tweets, dynahate = _direct_or_no(data), pd.read_csv(data / "dynahate/women.csv")
    sets = {f"exist2024 dev, {code}": tweets[tweets.language == code] for code in ("en", "es")}
    if test:
        hateful = dynahate.hateful.astype(bool).map({True: "yes", False: "no"})
        sets |= {
            "edos test": sources.edos(data, "test"),
            "reddit test": sources.reddit(data, "test"),
        }
        sets["dynahate"] = dynahate.assign(language="en", sexist=hateful)
    else:
        sets |= {"edos dev": sources.edos(data, "dev"), "written dev": sources.written("dev")}
    result: dict[str, object] = {name: scored(model, posts) for name, posts in sets.items()}
    if test:
        result["held-out families"] = flagged_shares(model)
    print(json.dumps(result, indent=2))


def scored(model: Model, posts: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Every post counts, even one that reads "[removed]"."""
    pairs = zip(posts.text, posts.language, strict=True)
    answers = answer_every(model, [Post("", text, language, "") for text, language in pairs])
    return intervals(_statistics(posts, answers), np.arange(len(posts)))


def share(kept: np.ndarray | pd.Series) -> dict[str, float]:
    low, high = binomtest(int(kept.sum()), len(kept)).proportion_ci(method="wilson")
    return {"of": len(kept), "value": kept.mean(), "low": low, "high": high}


def _statistics(
    posts: pd.DataFrame, answers: list[exist_ensemble.Prediction]
) -> Callable[[Rows], dict[str, float]]:
    gold = (posts.sexist == "yes").to_numpy()
    flagged = np.array([each.labels["sexist"] == "yes" for each in answers])
    scores = np.array([each.scores["sexist"]["yes"] for each in answers])
    confidence = np.where(flagged, scores, 1 - scores)
    names = sources.CATEGORIES
    # As in EDOS's task B, a truly sexist post counts even where the model called it harmless.
    chosen = np.array(
        [
            each.labels["category"].replace("none", max(names, key=each.scores["category"].get))
            for each in answers
        ]
    )

    def statistics(rows: Rows) -> dict[str, float]:
        right = flagged[rows] == gold[rows]
        own = overall(gold[rows], flagged[rows], [0, 1]) | {
            "auc": roc_auc_score(gold[rows], scores[rows]),
            "recall": flagged[rows][gold[rows]].mean(),
            "false_alarms": flagged[rows][~gold[rows]].mean(),
            "calibration_error": calibration_error(confidence[rows], right),
        }
        if "category" in posts:
            true, rows = posts.category.to_numpy(str), rows[gold[rows]]
            own["category_macro_f1"] = overall(true[rows], chosen[rows], names)["macro_f1"]
        return own

    return statistics


def dev_tweets(data: Path) -> pd.DataFrame:
    return pd.DataFrame(json.loads((data / "exist2024/EXIST2024_dev.json").read_bytes()).values())


def _direct_or_no(data: Path) -> pd.DataFrame:
    """The other two labels are for posts that report sexism or judge it."""
    tweets = dev_tweets(data)
    gold = pd.read_json(data / "exist2024/golds/EXIST2024_dev_task2_gold_hard.json", dtype=False)
    sexist = tweets.id_EXIST.map(gold.set_index("id").value.map({"DIRECT": "yes", "NO": "no"}))
    return pd.DataFrame({"text": tweets.tweet, "language": tweets.lang, "sexist": sexist}).dropna()


if __name__ == "__main__":
    typer.run(main)
