"""Frozen layers in int8 beside fp32: processor seconds, taking turns, and how the states differ."""

import copy
import json
import time
from pathlib import Path

import torch
import typer

from benchmarks.hardware import hardware
from exist_ensemble.data.posts import posts_of, read_input
from exist_ensemble.models.transformer import hub
from exist_ensemble.models.transformer.frozen import hidden_states
from exist_ensemble.models.transformer.int8 import quantise
from exist_ensemble.models.transformer.layers import FrozenLayers
from exist_ensemble.models.transformer.storage import load_encoder, load_tokenizer
from exist_ensemble.models.transformer.tokens import tokenise, tokeniser_of

_TURN = 20  # posts of like length, which are about one batch


def main(file: Path, backbone: str = "FacebookAI/roberta-large", posts: int = 160) -> None:
    folder = str(hub.resolve(backbone, None)[0])
    tokenizer, exact = load_tokenizer(folder), FrozenLayers(load_encoder(folder), 6)
    quantise(rounded := copy.deepcopy(exact))
    texts = [post.text for post in posts_of(read_input(file, ()))[:posts]]
    tokens = sorted(tokenise(tokeniser_of(tokenizer), texts)[0], key=len)
    seconds, states = {"fp32": 0.0, "int8": 0.0}, {"fp32": [], "int8": []}
    for start in range(0, len(tokens), _TURN):
        for name, network in (("fp32", exact), ("int8", rounded)):
            began, own = time.process_time(), tokens[start : start + _TURN]
            states[name].append(hidden_states(network, own, tokenizer.pad_token_id, torch.float32))
            seconds[name] += time.process_time() - began
    ours, theirs = torch.cat(states["int8"]), torch.cat(states["fp32"])
    # A few dimensions are large and alike in every token, and would hide any difference.
    cosines = torch.cosine_similarity(ours - theirs.mean(0), theirs - theirs.mean(0))
    result = {"seconds": seconds, "ratio": seconds["fp32"] / seconds["int8"]}
    print(json.dumps(hardware() | result | {"mean_cosine": cosines.mean().item()}, indent=2))


if __name__ == "__main__":
    typer.run(main)
