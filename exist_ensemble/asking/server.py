"""One OpenAI-compatible server, which alone gets the posts and the key that was given for it."""

import json
import os
from collections.abc import Mapping
from typing import Any

import httpx2
import openai
from pydantic import BaseModel, Field, ValidationError

from exist_ensemble.errors import ExistError, Option, causes, first_line, listed

Request = Mapping[str, Any]
"""The body of a chat completion, without the model."""

_RETRIES = 5
_REPEAT = "Then repeat the command; it continues where it stopped."


class Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: list["Token"] | None = None


class _Logprobs(BaseModel):
    content: list[Token] | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class Choice(BaseModel):
    """As much of a reply as is read. Servers differ in the rest."""

    message: _Message = _Message()
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)


class RequestError(ExistError):
    """The server failed on one request, and may yet answer the others."""


class Server:
    """Threads may share it. The client retries, and waits as long as `Retry-After` says."""

    def __init__(
        self, url: str, model: str, key_variable: str | None = None, fields: Request | None = None
    ) -> None:
        """`fields` go into every request, and one that is None takes that field out."""
        self.url, self._key = _base_url(url), _key(key_variable)
        self._fields = {"model": model, **json.loads(json.dumps(fields or {}, default=str))}
        for name in (name for name in self._fields if "." in name):
            fix = "Give the whole field, as in 'chat_template_kwargs={enable_thinking: false}'."
            raise ExistError(f"A server would ignore the field {name!r}.", fix)
        http = httpx2.Client(
            follow_redirects=False,
            trust_env=self.url.scheme == "https",  # a proxy could read any other
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"request": [self._set_headers]},
        )
        self._client = openai.OpenAI(
            base_url=self.url, api_key="unused", max_retries=_RETRIES, http_client=http
        )

    def body(self, request: Request) -> Request:
        whole = {"temperature": 0, **request, **self._fields}
        return {name: value for name, value in whole.items() if value is not None}

    def complete(self, request: Request) -> Choice:
        try:
            reply = self._client.post("chat/completions", cast_to=bytes, body=self.body(request))
            return _Completion.model_validate_json(reply).choices[0]
        except ValidationError as error:
            raise RequestError("its reply is not a chat completion") from error
        except openai.APIStatusError as error:
            raise self._explained(error.response) from error
        except openai.APIConnectionError as error:
            *_, reason = (each for each in causes(error) if isinstance(each, Exception))
            raise ExistError(
                f"{self.url} does not answer: {first_line(reason).removesuffix('.')}.",
                f"Start the server, or correct its address. {_REPEAT}",
            ) from error

    def close(self) -> None:
        self._client.close()

    def _set_headers(self, request: httpx2.Request) -> None:
        """All of them, since the client adds keys, accounts and more from `OPENAI_*` variables."""
        request.headers = httpx2.Headers(
            {
                "Host": self.url.netloc.decode(),
                "User-Agent": "exist-ensemble",
                "Accept": "application/json",
                "Content-Type": "application/json",
                "Content-Length": str(len(request.content)),
                **({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            }
        )

    def _explained(self, response: httpx2.Response) -> ExistError:
        text = _message_in(response.text)
        text = " ".join((text.replace(self._key, "KEY") if self._key else text).split())
        said = f"HTTP {response.status_code} {text[:300]!r}"
        if 300 <= response.status_code < 400:
            return ExistError(
                f"{self.url} redirects to {listed([response.headers.get('location', '')])}, but "
                "posts go only to the server that is named.",
                "If you trust that address, name it.",
            )
        if response.status_code == 401:
            option = Option("send a key from the environment", "key-from", "VARIABLE")
            return ExistError(f"{self.url} wants a valid key: {said}.", option=option)
        if response.status_code == 404:
            fix = "Check the model's name, and the address, which usually ends in /v1."
            return ExistError(f"{self.url} answers {said}.", fix)
        if response.status_code == 429:
            wait = response.headers.get("retry-after", "")
            return ExistError(
                f"{self.url} limits its requests: {said}{f', Retry-After {wait!r}' * bool(wait)}.",
                f"Wait. {_REPEAT}",
                Option("send fewer at once", "parallel", "N"),
            )
        return RequestError(said)


def _base_url(given: str) -> httpx2.URL:
    example = "Give an address such as http://127.0.0.1:8080/v1."
    try:
        url = httpx2.URL(given.strip())
    except httpx2.InvalidURL as error:
        raise ExistError(f"The server's address is not a URL: {error}.", example) from error
    if url.scheme not in ("http", "https") or not url.host:
        raise ExistError("The server's address should start with http:// or https://.", example)
    if url.userinfo or url.query:
        option = Option("send a key", "key-from", "VARIABLE")
        raise ExistError("The server's address should have no password or query.", option=option)
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") or "/v1")


def _key(variable: str | None) -> str:
    """No message repeats `variable`, which may be the key itself."""
    key = os.environ.get(variable or "", "").strip()
    if variable is not None and not (key and key.isascii() and key.isprintable()):
        raise ExistError(
            "--key-from should name an environment variable that holds the server's key.",
            "Export the key, and give the variable's name without a $.",
        )
    return key


def _message_in(body: str) -> str:
    try:
        return str(json.loads(body)["error"]["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return body
