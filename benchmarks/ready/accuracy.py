"""The ready model's scores, with bootstrap intervals. DATA also holds exist2024/.

Without --test it reads only the sets that may be used to choose a model.
"""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score, roc_curve

import exist_ensemble
from exist_ensemble.data.posts import Post
from exist_ensemble.inference.loop import answer_every
from exist_ensemble.inference.model import READY, Model
from exist_ensemble.report.behaviour import flagged_shares
from exist_ensemble.scoring.bootstrap import Rows, intervals
from exist_ensemble.scoring.metrics import calibration_error, overall
from ready import sources, targets

Statistics = Callable[[Rows], dict[str, float]]
Scores = dict[str, dict[str, float]]

# Of posts that no model learns from, which the teacher read among the others.
_CHECKED_GRADES = Path(__file__).parents[1] / "results/ready/teacher-grades.tsv"
_FALSE_ALARMS = 0.08
_MENTIONS = ("neutral", "positive")


def main(data: Path, run: Path = READY, test: bool = False, beside: Path | None = None) -> None:
    """With --beside, each score comes with its paired gain over that run's."""
    models = [exist_ensemble.load(each) for each in (run, beside) if each]
    sets = _test_sets(data) if test else _validation_sets(data)
    result: dict[str, object] = {name: scored(posts, *models) for name, posts in sets.items()}
    if test:
        result["held-out families"] = flagged_shares(models[0])
    else:
        result["teacher"] = {
            name: _teachers_scores(own)
            for name, posts in sets.items()
            if len(own := targets.graded(posts, _CHECKED_GRADES))
        }
    print(json.dumps(result, indent=2))


def _validation_sets(data: Path) -> dict[str, pd.DataFrame]:
    return {
        "edos dev": sources.edos(data, "dev"),
        "written dev": sources.written("dev"),
        **_direct_or_no(data, "training"),
    }


def _test_sets(data: Path) -> dict[str, pd.DataFrame]:
    comments = targets.graded(sources.offendes(data, "test"))
    dynahate = sources.dynahate(data, "test")
    dynahate = dynahate[dynahate.text.isin(pd.read_csv(data / "dynahate/women.csv").text)]
    return {
        "edos test": sources.edos(data, "test"),
        "reddit test": sources.reddit(data, "test"),
        **_direct_or_no(data, "dev"),
        "offendes test": comments.assign(sexist=np.where(_is_yes(comments), "yes", "no")),
        "dynahate test": dynahate.assign(sexist=np.where(dynahate.hateful, "yes", "no")),
        **{f"sayings, {code}": own for code, own in sources.written("test").groupby("language")},
    }


def scored(posts: pd.DataFrame, model: Model, beside: Model | None = None) -> Scores:
    """Every post counts, even one that reads "[removed]". Written posts are resampled by family."""
    ours, theirs = _statistics(posts, model), beside and _statistics(posts, beside)
    families = [*posts.groupby("family").indices.values()] if "family" in posts else []

    def statistics(drawn: Rows) -> dict[str, float]:
        own = ours(rows := np.concatenate([families[n] for n in drawn]) if families else drawn)
        others = theirs(rows) if theirs else {}
        return own | {f"{name}_gain": own[name] - other for name, other in others.items()}

    return intervals(statistics, np.arange(len(families) or len(posts)))


def share(kept: np.ndarray | pd.Series) -> dict[str, float]:
    low, high = binomtest(int(kept.sum()), len(kept)).proportion_ci(method="wilson")
    return {"of": len(kept), "value": kept.mean(), "low": low, "high": high}


def _statistics(posts: pd.DataFrame, model: Model) -> Statistics:
    pairs = zip(posts.text, posts.language, strict=True)
    answers = answer_every(model, [Post("", text, language, "") for text, language in pairs])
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
    true, kinds = (posts[n].to_numpy(str) if n in posts else None for n in ("category", "kind"))

    def statistics(rows: Rows) -> dict[str, float]:
        own = _detection(gold[rows], flagged[rows], scores[rows])
        own["calibration_error"] = calibration_error(confidence[rows], flagged[rows] == gold[rows])
        if true is not None:
            sexist = rows[gold[rows]]
            own["category_macro_f1"] = overall(true[sexist], chosen[sexist], names)["macro_f1"]
        if kinds is not None:
            own["objections_flagged"] = flagged[rows][kinds[rows] == "objection"].mean()
            own["mentions_flagged"] = flagged[rows][np.isin(kinds[rows], _MENTIONS)].mean()
        return own

    return statistics


def _detection(gold: np.ndarray, flagged: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    false_alarms, recalls, _ = roc_curve(gold, scores, drop_intermediate=False)
    return overall(gold, flagged, [0, 1]) | {
        "auc": roc_auc_score(gold, scores),
        "recall": flagged[gold].mean(),
        "false_alarms": flagged[~gold].mean(),
        f"recall_at_{_FALSE_ALARMS}": recalls[false_alarms < _FALSE_ALARMS][-1],
    }


def _teachers_scores(graded: pd.DataFrame) -> Scores:
    columns = [each.to_numpy() for each in (graded.sexist == "yes", _is_yes(graded), graded.grade)]
    return intervals(
        lambda rows: _detection(*(each[rows] for each in columns)) | {"posts": len(rows)},
        np.arange(len(graded)),
    )


def _is_yes(graded: pd.DataFrame) -> pd.Series:
    return graded.grade > targets.TOP_GRADE / 2


def exist_tweets(data: Path, split: str) -> pd.DataFrame:
    name = {"dev": "dev", "training": "training_texts"}[split]
    rows = json.loads((data / f"exist2024/EXIST2024_{name}.json").read_bytes()).values()
    return pd.DataFrame(rows).rename(columns={"tweet": "text", "lang": "language"})


def _direct_or_no(data: Path, split: str) -> dict[str, pd.DataFrame]:
    """By language. The other two labels are for posts that report sexism or judge it."""
    tweets = exist_tweets(data, split)
    file = data / f"exist2024/golds/EXIST2024_{split}_task2_gold_hard.json"
    gold = pd.read_json(file, dtype=False).set_index("id").value.map({"DIRECT": "yes", "NO": "no"})
    posts = tweets[["text", "language"]].assign(sexist=tweets.id_EXIST.map(gold)).dropna()
    return {f"exist2024 {split}, {code}": own for code, own in posts.groupby("language")}


if __name__ == "__main__":
    typer.run(main)
