"""The routes."""

import asyncio
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from exist_ensemble.data.detection import detect_language
from exist_ensemble.data.language import check_language, language_code
from exist_ensemble.data.posts import Post
from exist_ensemble.errors import ExistError, expected, listed
from exist_ensemble.inference.explanation import MAX_WORDS, without_each_word, word_effects
from exist_ensemble.prediction import Prediction
from exist_ensemble.run.manifest import read_manifest
from exist_ensemble.serve.admission import BUSY, Admission, refusal
from exist_ensemble.serve.batcher import Batcher, Job, Models, QueueFull
from exist_ensemble.serve.limits import Limits
from exist_ensemble.serve.metrics import Metrics
from exist_ensemble.serve.page import render_page
from exist_ensemble.serve.schemas import (
    ClassifyRequest,
    ExplainRequest,
    Parameters,
    PredictRequest,
    described,
)
from exist_ensemble.serve.uploads import Upload
from exist_ensemble.submission.table import Columns

_EXPLAINED_CHARACTERS = 10_000  # each word's test is a copy of the text


def create_app(models: Models, run: Path, limits: Limits, token: str = "") -> FastAPI:
    """`models` are from the folder `run`. With a `token`, requests must bear it."""
    manifest, metrics = read_manifest(run), Metrics()
    tasks = {task.name: task for task in manifest.trained}
    batcher, columns = Batcher(models, limits.queue, metrics), Columns(manifest.trained)
    page, policy = render_page(run, manifest, limits, needs_token=bool(token))
    app = FastAPI(
        title="exist-ensemble",
        version=version("exist-ensemble"),
        redoc_url=None,
        # Only so that /docs asks for the token. `Admission` checks it, before a body is read.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
        telemetry={"tracing": False, "metrics": False, "logs": False},  # which could hold posts
        exception_handlers=dict.fromkeys(
            (ExistError, HTTPException, QueueFull, RequestValidationError), _refused
        ),
    )
    app.add_middleware(Admission, limits, token, metrics)

    async def predicted(
        texts: Sequence[str],
        languages: str | Sequence[str | None] | None = None,
        threshold: float | None = None,
    ) -> list[Prediction]:
        if len(texts) > limits.texts:
            raise ExistError(f"A request may have up to {limits.texts:,} texts. Send it in parts.")
        if languages is None or isinstance(languages, str):
            languages = [languages] * len(texts)
        if len(languages) != len(texts):
            raise ExistError(f"Expected {len(texts)} languages, one a text; not {len(languages)}.")
        codes = [language_code((each or "")[:60]) for each in languages]
        for index, code in enumerate(codes):
            check_language(code, manifest.languages, f"texts[{index}]")
        return await answered(Job(texts, codes, threshold)) if texts else []

    async def answered(job: Job) -> list[Prediction]:
        return await asyncio.wrap_future(batcher.submit(job))

    def row(number: int, prediction: Prediction) -> dict[str, Any]:
        return columns.answer(Post(str(number), "", "", ""), prediction)

    @app.post("/predict")
    async def predict(request: PredictRequest) -> JSONResponse:
        """`predictions` has an answer for each text, like a row of a `.jsonl` file."""
        found = await predicted(request.texts, request.languages, request.threshold)
        return JSONResponse({"predictions": [row(*each) for each in enumerate(found, start=1)]})

    @app.post("/tasks/{task}")
    async def classify(task: str, request: ClassifyRequest) -> JSONResponse:
        """Hugging Face's text classification: for each input, the labels by falling score."""
        if task not in tasks:
            raise HTTPException(404, f"There is no task {listed([task])}. {expected(task, tasks)}")
        options = request.parameters or Parameters()
        function = "sigmoid" if tasks[task].multi_label else "softmax"
        if options.function_to_apply not in (None, function):
            raise ExistError(f"{task} gives probabilities, so function_to_apply is {function}.")
        ranked = (
            sorted(each.scores[task].items(), key=lambda pair: -pair[1])[: options.top_k]
            for each in await predicted(request.inputs)
        )
        return JSONResponse([[{"label": k, "score": p} for k, p in each] for each in ranked])

    @app.post("/explain")
    async def explain(request: ExplainRequest) -> JSONResponse:
        """A `prediction`, and what each of the `words` adds to the probability of its `label`.

        A text of over 300 words or 10,000 characters gets no words.
        """
        text = request.text.encode(errors="ignore").decode()
        is_short = len(text) <= _EXPLAINED_CHARACTERS and len(text.split()) <= MAX_WORDS
        texts = [text, *(without_each_word(text) if is_short else ())]
        language = detect_language(text, manifest.languages, manifest.language_detector)
        whole, *without = await answered(Job(texts, [language] * len(texts), is_explained=True))
        label, effects = word_effects(text if is_short else "", whole, without)
        words = [{"word": word, "effect": round(effect, 8)} for word, effect in effects]
        return JSONResponse({"prediction": row(1, whole), "label": label, "words": words})

    @app.post("/files", response_class=StreamingResponse)
    async def answer_file(
        request: Request,
        name: Annotated[str, Query(max_length=255, description="Its suffix gives the format.")],
        column: Annotated[str, Query(description="The posts' header, if it is unusual.")] = "",
        to: Literal["xlsx", "csv"] = "xlsx",
    ) -> StreamingResponse:
        """The body is a spreadsheet. JSON Lines give the progress, and then the file of answers."""
        content = await request.body()
        upload = await asyncio.to_thread(Upload, name, content, column, manifest, limits)
        events = upload.events(batcher, f".{to}")
        return StreamingResponse(events, media_type="application/x-ndjson")

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> JSONResponse:
        """The service listens only once its model has answered, so any reply means it is ready."""
        labels = {name: task.labels for name, task in tasks.items()}
        return JSONResponse({"status": "ok", "languages": manifest.languages, "tasks": labels})

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Prometheus text."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    return app


async def _refused(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        if isinstance(error.__cause__, ValueError | RecursionError):
            return refusal(422, "The body cannot be read as JSON. Send it in UTF-8.")
        response = refusal(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        return refusal(422, described(error.errors()[0]))
    return refusal(503, BUSY) if isinstance(error, QueueFull) else refusal(422, str(error))
