"""What a client is told when its request gets no answer."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from exist_ensemble.errors import ExistError
from exist_ensemble.progress import log
from exist_ensemble.serve.worker import without_message

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}


class Busy(HTTPException):
    def __init__(self) -> None:
        super().__init__(503, "The service is busy. Try again shortly.")


class Failed(HTTPException):
    """A fault of the service's own. Making one logs `where`."""

    def __init__(self, where: str) -> None:
        log.error(f"A request failed with {where}")
        super().__init__(500, "The service failed on this request. Its log says where.")


class Unreadable(ExistError):
    """A file's fault, with the columns that may hold its posts and a sample of each."""

    def __init__(self, cause: str, columns: Mapping[str, str]) -> None:
        super().__init__(cause)
        self.columns = columns


def refusal(error: Exception) -> Response:
    status, content = explained(error)
    headers = {**_HEADERS.get(status, {}), **(getattr(error, "headers", None) or {})}
    # In ASCII, as a message may quote half an emoji.
    return Response(json.dumps(content), status, headers, "application/json")


def explained(error: Exception) -> tuple[int, dict[str, Any]]:
    """A status, and a `schemas.Refusal`."""
    if isinstance(error, RequestValidationError):
        return 422, {"error": _described(error.errors()[0])}
    if isinstance(error, Unreadable):
        return 422, {"error": error.cause, "columns": listed_columns(error.columns)}
    if isinstance(error, ExistError):
        return 422, {"error": error.worded()}
    if not isinstance(error, HTTPException):
        error = Failed(without_message(error))
    elif isinstance(error.__cause__, ValueError | RecursionError):
        return 422, {"error": "The body cannot be read as JSON. Send it in UTF-8."}
    return error.status_code, {"error": error.detail}


def listed_columns(samples: Mapping[str, str]) -> list[dict[str, str]]:
    """A list, as JavaScript would reorder an object's keys that are numbers."""
    return [{"name": name, "sample": sample} for name, sample in samples.items()]


def _described(fault: Mapping[str, Any]) -> str:
    """One of FastAPI's validation errors, without the input that it would repeat."""
    if fault["type"] == "json_invalid":
        return f"The body is not JSON: {fault['ctx']['error']}, at character {fault['loc'][1]}."
    if fault["loc"] == ("body",):
        return "Expected a JSON object, sent with Content-Type: application/json."
    if fault["loc"][:3] == ("body", "languages", "str"):
        return "languages: Expected a language, or a list with a language or null for each text."
    return f"{'.'.join(map(str, fault['loc'][1:])):.60}: {fault['msg']}."
