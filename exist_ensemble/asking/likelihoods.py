"""From a reply that names a label to every label's probability."""

import math
import re
from collections.abc import Sequence

from exist_ensemble.asking.server import Token


def letters(text: str) -> str:
    """What a label and a model's spellings of it share: `**Non-sexist.**` is `nonsexist`."""
    return re.sub(r"[\W_]", "", text.casefold())


def label_shares(tokens: Sequence[Token], chosen: str, labels: Sequence[str]) -> dict[str, float]:
    """They sum to 1. It is empty if the `tokens` do not show how likely the `chosen` label was.

    At each of its tokens, until no other label starts in the same way, every token that was passed
    over gives its probability to the labels that it would have led to.
    """
    shares, reached, written = dict.fromkeys(labels, 0.0), 1.0, ""

    def starting(start: str) -> list[str]:
        return [label for label in labels if letters(label).startswith(start)]

    if not (own := _spelling(tokens, letters(chosen))):
        return {}
    for token in own:
        others = [each for each in token.top_logprobs or () if each.token != token.token]
        if not (others or written):
            return {}
        for other in others:
            start = written + letters(other.token)
            led_to = starting(start) if start != written else []
            led_to = [label for label in labels if letters(label) == start] or led_to
            for label in led_to:
                shares[label] += reached * _probability(other) / len(led_to)
        reached, written = reached * _probability(token), written + letters(token.token)
        if len(starting(written)) == 1:
            break
    shares[chosen] += reached
    return {label: p / sum(shares.values()) for label, p in shares.items()} if reached else {}


def _spelling(tokens: Sequence[Token], label: str) -> Sequence[Token]:
    """The last tokens that spell it, since a model's thoughts come first."""
    parts = [letters(token.token) for token in tokens]
    for start in reversed(range(len(parts))):
        end, written = start, ""
        while parts[start] and end < len(parts) and label.startswith(written):
            end, written = end + 1, written + parts[end]
            if written == label:
                return tokens[start:end]
    return ()


def _probability(token: Token) -> float:
    return 0.0 if token.logprob is None else math.exp(min(token.logprob, 0))
