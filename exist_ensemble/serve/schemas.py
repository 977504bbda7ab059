"""The JSON that the routes take, and, for `/openapi.json`, the JSON that they give."""

from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from exist_ensemble.answers.schema import LEARNT, SCORES, UNANSWERED, Columns

_POST = "Women are too emotional to lead."
_Texts = Annotated[list[str], Field(fail_fast=True)]
_Threshold = Annotated[
    float | None,
    Field(gt=0, lt=1, description="A post is sexist if its score is above this."),
]
FileName = Annotated[
    str,
    Query(
        max_length=255,
        description="Its suffix tells its format.",
        openapi_examples={"CSV": {"value": "posts.csv"}},
    ),
]

# By name, as FastAPI would give it the media type of the route's own answer.
REFUSAL_BODY = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
JSON_LINES = "application/x-ndjson"
_FILES = {
    "text/csv": {"schema": {"type": "string"}, "example": f"id,text\n1,{_POST}\n"},
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
}
FILE_ROUTE = {
    "requestBody": {"required": True, "content": _FILES},
    "responses": {"200": {"content": {JSON_LINES: {"schema": {"type": "object"}}}}},  # a line's
}


def _example(**values: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [values]})


class PredictRequest(BaseModel, strict=True, extra="forbid"):
    model_config = _example(texts=[_POST])

    texts: _Texts
    languages: str | Annotated[list[str | None], Field(fail_fast=True)] | None = Field(
        None, description="One for all the texts, or one for each. A missing one is detected."
    )
    threshold: _Threshold = None


class ExplainRequest(BaseModel, strict=True, extra="forbid"):
    model_config = _example(text=_POST)

    text: str


class Parameters(BaseModel):
    top_k: Annotated[int, Field(ge=1)] | None = None
    function_to_apply: Literal["softmax", "sigmoid"] | None = None


def _as_list(inputs: object) -> object:
    return [inputs] if isinstance(inputs, str) else inputs


class ClassifyRequest(BaseModel):
    """Hugging Face's, which may have other keys."""

    model_config = _example(inputs=_POST)

    inputs: Annotated[_Texts, BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
    parameters: Parameters | None = None


class _Reply(BaseModel, extra="forbid"):
    pass


class Column(_Reply):
    name: str = Field(description="What `column` takes.")
    sample: str


class Refusal(_Reply):
    error: str = Field(description="The cause, and what to do.")
    columns: list[Column] = Field([], description="Those of a file that may hold its posts.")


class LabelScore(_Reply):
    label: str
    score: float


class Word(_Reply):
    word: str
    effect: float = Field(description="How far the label's probability falls without it.")


class Health(_Reply):
    status: Literal["ok"]
    run: str = Field(description="`ready`, a folder's name, or a repository on the Hub.")
    fingerprint: str = Field(description="It changes with any member's files, or with the vote.")
    first_pass: bool
    version: str = Field(description="The package's.")
    languages: list[str]
    tasks: dict[str, list[str]] = Field(description="Each one's labels.")


class Progress(_Reply):
    rows: int
    done: int


class Started(Progress):
    """The first line."""

    read: str = Field(description="The format, the header's line, the columns and the first post.")
    column: str = Field(description="That of the posts.")
    columns: list[Column] = Field(description="Those that may hold posts.")


class Piece(_Reply):
    data: str = Field(description="The next bytes of the file of answers, in base64.")


class Finished(Progress):
    """The last line, unless that is a refusal."""

    notes: list[str]


FileLine = Started | Progress | Piece | Finished | Refusal


def answer_models(columns: Columns) -> tuple[type[BaseModel], type[BaseModel]]:
    """What `/predict` and `/explain` give, with a run's own tasks and labels."""
    reason = Field(description="Null, or why the post has no labels and no scores.")
    types: dict[str, Any] = {"id": str, "language": str | None, LEARNT: bool}
    types[UNANSWERED] = Annotated[str | None, reason]
    for task in columns.tasks:
        label: Any = Literal[task.labels]
        types[task.name] = (list[label] if task.multi_label else label) | None
        types[task.name + SCORES] = dict[label, float] | None
    # By alias, as a task may have any name, even one of pydantic's own.
    fields: dict[str, Any] = {
        f"key{n}": Annotated[types[name], Field(alias=name)]
        for n, name in enumerate(columns.header)
    }
    answer: Any = create_model("Answer", __base__=_Reply, **fields)
    explained = create_model(
        "Explained",
        __base__=_Reply,
        prediction=answer,
        label=(str | None, Field(description="The first task's answer.")),
        span=(str | None, Field(description="The part that decided a long post.")),
        words=(list[Word], Field(description="Those of the span, or else of the post, in order.")),
    )
    return create_model("Predictions", __base__=_Reply, predictions=list[answer]), explained
