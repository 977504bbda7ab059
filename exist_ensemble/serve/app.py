"""The routes."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Path, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, StreamingResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from exist_ensemble.answers.schema import Columns
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.repairs import repaired
from exist_ensemble.data.posts import Post
from exist_ensemble.data.text.language import language_code
from exist_ensemble.errors import ExistError, expected, listed
from exist_ensemble.inference.predictor import AnswerOptions, Predictor
from exist_ensemble.prediction import Prediction
from exist_ensemble.serve import schemas
from exist_ensemble.serve.admission import Admission
from exist_ensemble.serve.batcher import Batcher
from exist_ensemble.serve.limits import Limits
from exist_ensemble.serve.metrics import Metrics
from exist_ensemble.serve.page import render_page
from exist_ensemble.serve.refusals import refusal
from exist_ensemble.serve.uploads import Uploads
from exist_ensemble.serve.worker import Job

_DESCRIPTION = """Whether posts are sexist, and in what way. The model is often wrong: [the page](.)
has its limits. Hugging Face's `InferenceClient` sends your Hub token to any server that it calls,
this one included, unless you give it another `token`."""
_REFUSALS = {
    401: "The service's token is missing or wrong.",
    408: "The body arrived too slowly.",
    413: "The body is too large.",
    422: "The request cannot be answered as it is.",
    500: "A fault of the service's own.",
    503: "The service is busy. Try again after `Retry-After` seconds.",
}


class JSONLines(StreamingResponse):
    media_type = schemas.JSON_LINES


def create_app(model: Predictor, name: str, limits: Limits, token: str = "") -> FastAPI:
    """`name` is the run's, for `/health`. With a `token`, requests must bear it."""
    manifest = model.manifest
    tasks = {task.name: task for task in manifest.trained}
    metrics = Metrics(manifest.trained, manifest.languages)
    batcher = Batcher(model, limits.queue, metrics)
    uploads, columns = Uploads(batcher), Columns(manifest.trained, learnt=model.has_learnt)
    predictions_model, explained_model = schemas.answer_models(columns)
    page, policy = render_page(model.run, manifest, limits, needs_token=bool(token))
    state = schemas.Health(
        status="ok",
        run=name,
        fingerprint=manifest.digest(),
        first_pass=bool(model.first_pass),
        version=version("exist-ensemble"),
        languages=list(manifest.languages),
        tasks={task.name: list(task.labels) for task in manifest.trained},
    )
    app = FastAPIOffline(
        title="exist-ensemble",
        version=state.version,
        description=_DESCRIPTION,
        redoc_url=None,
        static_url="/docs/static",
        telemetry={"tracing": False, "metrics": False, "logs": False},  # which could hold posts
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError), _refused),
    )
    app.add_middleware(Admission, limits, token, metrics)
    # Only so that /docs asks for the token. `Admission` checks it, before a body is read.
    bearer = [Depends(HTTPBearer(auto_error=False))] if token else []

    def documented(reply: Any, others: dict[int, str] | None = None) -> dict[str, Any]:
        refusals = sorted((_REFUSALS | (others or {})).items())
        responses = {
            n: {"description": why, "content": schemas.REFUSAL_BODY} for n, why in refusals
        }
        return {"responses": {200: {"model": reply}} | responses, "dependencies": bearer}

    async def predicted(
        texts: Sequence[str],
        languages: str | Sequence[str | None] | None = None,
        threshold: float | None = None,
    ) -> list[Prediction]:
        posts = await asyncio.to_thread(_posts, texts, languages, limits)
        return await batcher.answer(posts, AnswerOptions(threshold))

    def row(number: int, prediction: Prediction) -> dict[str, Any]:
        return columns.answer(Post(str(number), "", "", ""), prediction)

    @app.post("/predict", **documented(predictions_model))
    async def predict(request: schemas.PredictRequest) -> JSONResponse:
        """An answer for each text, like a row of a `.jsonl` file.

        An empty, removed or foreign post has no labels, and `unanswered` says why.
        """
        found = await predicted(request.texts, request.languages, request.threshold)
        return JSONResponse({"predictions": [row(*each) for each in enumerate(found, start=1)]})

    @app.post("/tasks/{task}", **documented(list[list[schemas.LabelScore]], {404: "No such task."}))
    async def classify(
        task: Annotated[str, Path(json_schema_extra={"enum": [*tasks]})],
        request: schemas.ClassifyRequest,
    ) -> JSONResponse:
        """Hugging Face's text classification: for each input, the labels by falling score.

        An input that has no answer gets an empty list, and `/predict` says why.
        """
        if task not in tasks:
            raise HTTPException(404, f"There is no task {listed([task])}. {expected(task, tasks)}")
        options = request.parameters or schemas.Parameters()
        function = "sigmoid" if tasks[task].multi_label else "softmax"
        if options.function_to_apply not in (None, function):
            raise ExistError(f"{task} gives probabilities, so function_to_apply is {function}.")
        ranked = (
            sorted((each.scores[task] or {}).items(), key=lambda pair: -pair[1])[: options.top_k]
            for each in await predicted(request.inputs)
        )
        return JSONResponse([[{"label": k, "score": p} for k, p in each] for each in ranked])

    @app.post("/explain", **documented(explained_model))
    async def explain(request: schemas.ExplainRequest) -> JSONResponse:
        """A `prediction`, and what each of the `words` adds to the probability of its `label`."""
        whole = request.text.encode(errors="ignore").decode()  # JSON can hold half an emoji
        [post] = await asyncio.to_thread(_posts, [whole], None, limits)
        found = await batcher.explain(post)
        words = [{"word": word, "effect": round(effect, 8)} for word, effect in found.words]
        about = {"label": found.label, "span": found.span, "words": words}
        return JSONResponse({"prediction": row(1, found.prediction), **about})

    async def started_file(
        request: Request,
        name: schemas.FileName,
        column: Annotated[str, Query(description="That of the posts; else it is found.")] = "",
        to: Literal["xlsx", "csv"] = "xlsx",
    ) -> AsyncIterator[AsyncIterator[str]]:
        chosen = ReadOptions({"text": column} if column.strip() else {}, keep_going=True)
        reading = manifest.usual_reading(chosen)
        job = Job(name, await request.body(), reading, columns, f".{to}", limits)
        async with uploads.started(job) as lines:
            yield lines

    @app.post(
        "/files",
        response_class=JSONLines,
        openapi_extra=schemas.FILE_ROUTE,
        **documented(schemas.FileLine),
    )
    async def answer_file(lines: Annotated[AsyncIterator[str], Depends(started_file)]) -> JSONLines:
        """The body is a file of posts. JSON Lines give what was read, progress, and the answers."""
        return JSONLines(lines)

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> schemas.Health:
        """The service listens only once its model has answered, so any reply means it is ready."""
        return state

    @app.get("/metrics", response_class=PlainTextResponse, dependencies=bearer)
    async def prometheus() -> PlainTextResponse:
        """Prometheus text."""
        return PlainTextResponse(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    return app


def _posts(
    texts: Sequence[str], languages: str | Sequence[str | None] | None, limits: Limits
) -> list[Post]:
    """As the reader would give them from a file."""
    if len(texts) > limits.texts:
        raise ExistError(f"A request may have up to {limits.texts:,} texts.", "Send it in parts.")
    if languages is None or isinstance(languages, str):
        languages = [languages] * len(texts)
    if len(languages) != len(texts):
        raise ExistError(f"Expected {len(texts)} languages, one a text; not {len(languages)}.")
    posts = (
        limits.bounded(Post("", text, language_code((language or "")[:60]), f"texts[{index}]"))
        for index, (text, language) in enumerate(zip(texts, languages, strict=True))
    )
    return [replace(post, text=repaired(post.text)) for post in posts]


async def _refused(_: Request, error: Exception) -> Any:
    return refusal(error)
