"""The hand-written CPU kernels beside torch's own, in processor seconds, taking turns."""

import json
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence

from benchmarks.hardware import hardware
from exist_ensemble.models.finegrained.lstm import lstm_states
from exist_ensemble.models.transformer.devices import has_native_bf16
from exist_ensemble.models.transformer.dropout import byte_dropout
from exist_ensemble.models.transformer.packing import PackedLinear

Step = Callable[[], object]


def speed_up(ours: Step, theirs: Step, rounds: int) -> float:
    seconds = [0.0, 0.0]
    for turn in range(rounds + 1):
        for side, step in enumerate((ours, theirs)):
            start = time.process_time()
            step()
            seconds[side] += (time.process_time() - start) * bool(turn)  # the first warms up
    return round(seconds[1] / seconds[0], 2)


def main() -> None:
    torch.manual_seed(0)
    bf16, result = has_native_bf16(torch.device("cpu")), hardware()
    # A step of the `finegrained` recipe has about 200 sentences.
    lengths = torch.randint(4, 30, (200,)).tolist()
    steps = pack_sequence([torch.randn(length, 384) for length in lengths], enforce_sorted=False)
    lstm = nn.LSTM(384, 300)
    padded = pad_packed_sequence(steps)[0]

    def step(states: Callable[[], torch.Tensor], half: bool) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            output = states()
        output.float().square().sum().backward()

    ours = partial(step, partial(lstm_states, lstm, steps.data, steps.batch_sizes), bf16)
    # Only a padded batch reaches oneDNN's kernel.
    theirs = {"packed": lambda: lstm(steps)[0].data, "padded": lambda: lstm(padded)[0]}
    result["lstm"] = {
        f"{name}_{'bf16' if half else 'fp32'}": speed_up(ours, partial(step, way, half), rounds=5)
        for name, way in theirs.items()
        for half in sorted({False, bf16})
    }
    states = torch.randn(1024, 768, dtype=torch.bfloat16 if bf16 else torch.float32)
    dropouts = (partial(each, states, 0.1) for each in (byte_dropout, nn.functional.dropout))
    result["dropout"] = speed_up(*dropouts, rounds=30)
    if bf16:
        linear = nn.Linear(768, 3072, dtype=torch.bfloat16).requires_grad_(False)
        layers = (partial(each, states) for each in (PackedLinear(linear), linear))
        result["packed_linear"] = speed_up(*layers, rounds=20)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
