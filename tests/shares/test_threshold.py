import json

import pytest


@pytest.mark.parametrize(("goal", "wanted"), [("precision", 0.7), ("recall", 0.9), ("budget", 0.1)])
def test_a_threshold_does_on_all_the_posts_what_was_asked(command, posts, sheet, goal, wanted):
    misses = 0
    for seed in range(6):
        gold = "--gold", sheet("--size", 500, "--seed", seed, name=f"{seed}.xlsx")
        printed = command("threshold", posts.path, *gold, f"--{goal}", wanted, "--json")[1]
        found = json.loads(printed)
        flagged = posts.scores > found["threshold"]
        true = {"precision": posts.truth[flagged].mean(), "recall": flagged[posts.truth].mean()}
        assert found["flagged"] == pytest.approx(flagged.mean())
        assert found.get(goal, found["flagged"]) == pytest.approx(wanted, abs=0.05)
        assert found.get(goal, 1) >= wanted
        assert all(found[f"{name}_low"] > found[name] - 0.2 for name in true)
        misses += any(found[f"{name}_low"] > value for name, value in true.items())
    assert misses <= 1


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (10, [], "exactly one of"),
        (10, ["--recall", 90], "at most 1"),
        (10, ["--recall", 0.9], "needs 5 posts labelled 'yes'"),
    ],
)
def test_a_mistake_is_named(refusal, posts, sheet, size, options, message):
    assert message in refusal("threshold", posts.path, "--gold", sheet("--size", size), *options)
