"""The JSON that the routes take."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

_Texts = Annotated[list[str], Field(fail_fast=True)]
_Threshold = Annotated[
    float | None,
    Field(gt=0, lt=1, description="A post is sexist if its score is above this."),
]


class PredictRequest(BaseModel, strict=True, extra="forbid"):
    texts: _Texts = Field(examples=[["Women are too emotional to lead."]])
    languages: str | Annotated[list[str | None], Field(fail_fast=True)] | None = Field(
        None, description="One for all the texts, or one for each. A missing one is detected."
    )
    threshold: _Threshold = None


class ExplainRequest(BaseModel, strict=True, extra="forbid"):
    text: str


class Parameters(BaseModel):
    top_k: Annotated[int, Field(ge=1)] | None = None
    function_to_apply: Literal["softmax", "sigmoid"] | None = None


def _as_list(inputs: object) -> object:
    return [inputs] if isinstance(inputs, str) else inputs


class ClassifyRequest(BaseModel):
    """Hugging Face's, which may have other keys."""

    inputs: Annotated[_Texts, BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
    parameters: Parameters | None = None


def described(fault: Mapping[str, Any]) -> str:
    """One of FastAPI's validation errors, without the input that it would repeat."""
    if fault["type"] == "json_invalid":
        return f"The body is not JSON: {fault['ctx']['error']}, at character {fault['loc'][1]}."
    if fault["loc"] == ("body",):
        return "Expected a JSON object, sent with Content-Type: application/json."
    if fault["loc"][:3] == ("body", "languages", "str"):
        return "languages: Expected a language, or a list with a language or null for each text."
    return f"{'.'.join(map(str, fault['loc'][1:])):.60}: {fault['msg']}."
