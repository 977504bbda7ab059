"""Predictions together with what each member said, for analysis."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from exist_ensemble.data.posts import Post
from exist_ensemble.ensemble.hearing import Hearing, Need
from exist_ensemble.ensemble.manifest import Manifest
from exist_ensemble.ensemble.predictor import Predictor, Question
from exist_ensemble.ensemble.vote import Probabilities
from exist_ensemble.errors import ExistError
from exist_ensemble.members.member import Member
from exist_ensemble.prediction import Prediction


@dataclass(frozen=True)
class Polled:
    prediction: Prediction
    said: Mapping[Member, Probabilities]
    """The probabilities of each member's outputs."""


def poll(
    run: Path, manifest: Manifest, posts: Sequence[Post], threshold: float | None = None
) -> list[Polled]:
    heard: dict[Question, dict[Member, Probabilities]] = defaultdict(dict)

    def listen(block: Sequence[Question], hearing: Hearing) -> None:
        for member, said in hearing.said.items():
            for question, row in zip(block, said, strict=True):
                heard[question][member] = row

    predictor = Predictor(run, manifest, listen)
    if predictor.process.count > 1:
        raise ExistError("This command runs in one process. Start it without `accelerate launch`.")
    predictions = list(predictor.predict(posts, threshold, Need.EVERYTHING, len(posts)))
    return [
        Polled(
            prediction,
            {
                member: said
                for question in predictor.questions(post, prediction.language)
                for member, said in heard[question].items()
            },
        )
        for post, prediction in zip(posts, predictions, strict=True)
    ]
