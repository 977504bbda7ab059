"""The baseline: FastAPI around `pipeline()`, on the ready model's encoder with a fresh head.

A handler can be written with `def` or with `async def`, so both are here.
"""

import socket
import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Request(BaseModel):
    texts: list[str]


def main() -> None:
    from transformers import pipeline

    app, classifier = FastAPI(), pipeline("text-classification", ENCODER, device="cpu")

    @app.post("/def")
    def in_threads(request: Request):
        return classifier(request.texts, truncation=True, max_length=128)

    @app.post("/async")
    async def in_turn(request: Request):
        return classifier(request.texts, truncation=True, max_length=128)

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # as uvicorn's own has
    print(f"Serving on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=60)).run([listener])


if __name__ == "__main__":
    main()
