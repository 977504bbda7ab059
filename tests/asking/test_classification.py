import json

import pytest
import yaml

from exist_ensemble import ExistError, load, train
from exist_ensemble.asking.likelihoods import label_shares
from exist_ensemble.asking.server import Choice
from tests.asking.conftest import completion
from tests.tiny import annotated_media, annotated_tweets, write_json

FINER = ["sexual-violence", "stereotyping", "sexist-joke", "sexist"]


def yes(p):
    step = dict(sorted({"YES": p, "NO": 1 - p}.items(), key=lambda pair: -pair[1]))
    return completion(next(iter(step)), step)


@pytest.mark.parametrize(
    ("chosen", "steps", "expected"),
    [
        ("YES", [{"YES": 0.4, " yes": 0.2, "No": 0.2, "Not": 0.1, "**": 0.1}], [0.25, 0.75]),
        ("YES", [{"**": 0.9, "N": 0.1}, {"Y": 0.6, "N": 0.4}, {"ES": 0.5, "o": 0.5}], [0.4, 0.6]),
        ("NO", [{"no": 0.9, "a": 0.1}, {"</think>": 1}, {"NO": 0.7, "YES": 0.3}], [0.7, 0.3]),
        ("NO", [{"NO": 0.7, "YES": 0.3}, {"<|im_end|>": 1}], [0.7, 0.3]),
        ("NO", [{"NO": 0.7}], []),
        ("NO", [], []),
        (
            "sexual-violence",
            [{"sex": 0.8, "st": 0.2}, {"ual": 0.75, "ist": 0.25}, {"-violence": 1}],
            [0.6, 0.2, 0, 0.2],
        ),
    ],
)
def test_the_tokens_give_each_label_its_probability(chosen, steps, expected):
    choice = Choice(**completion(chosen, *steps)[2]["choices"][0])
    tokens = choice.logprobs.content if steps else []
    shares = label_shares(tokens, chosen, FINER if chosen in FINER else ["NO", "YES"])
    assert [*shares.values()] == pytest.approx(expected)


def test_a_reply_that_is_not_just_a_label_is_no_answer(ask, server, posts):
    replies = {
        "a": completion("**Sexist.**", {"Sex": 0.6, "non": 0.2, "I": 0.2}, {"ist": 1}),
        "b": completion("non sexist"),
        "c": completion("I will not say whether it is sexist."),
        "d": completion("sexist or non-sexist"),
        "e": completion("sexist", finish="length"),
    }
    server.reply = lambda text, _: replies[text]
    rows, said = ask("classify", posts(*replies, "[deleted]"))
    assert [row["task1"] for row in rows] == ["sexist", "non-sexist", None, None, None, None]
    assert [row["task1_scores"] and row["task1_scores"]["sexist"] for row in rows[:3]] == [
        *(0.75, 0, None)
    ]
    assert [bool(row["unanswered"]) for row in rows] == [False] * 2 + [True] * 4
    assert "1 of 6 posts was scored 0 or 1" in said
    assert server.posts == [*replies]


def test_child_tasks_follow_their_parent(ask, server, tmp_path):
    def reply(text, body):
        prompt = body["messages"][0]["content"]
        if "DIRECT" in prompt:
            return completion("DIRECT", {"DIRECT": 0.75, "J": 0.25})
        if "It is not" in prompt:
            return yes(0.9 if "OBJECTIFICATION" in prompt else 0.1)
        return yes({"a": 0.8, "b": 0.4}[text])

    memes = {n: {"id_EXIST": n, "lang": "en", "text": n, "meme": "1.png"} for n in "ab"}
    server.reply, file = reply, write_json(tmp_path / "memes.json", memes)
    (a, b), _ = ask("classify", file, "--task", "task3", "--task", "task2")
    assert (a["task1"], a["task2"], a["task3"]) == ("YES", "DIRECT", ["OBJECTIFICATION"])
    assert (b["task1"], b["task2"], b["task3"]) == ("NO", "NO", ["NO"])
    assert a["task2_scores"] == {"NO": 0.2, "DIRECT": 0.6, "JUDGEMENTAL": 0.2}
    assert [*a["task3_scores"].values()] == [0.2, 0.08, 0.08, 0.72, 0.08, 0.08]


def test_own_labels_and_definitions(ask, server, posts, saved):
    server.reply, file = lambda *_: yes(0.9), posts("a")
    own = saved("joke:\n  no: Meant in earnest.\n  yes: Meant in jest.\n", "own.yaml")
    assert ask("classify", file, "--definitions", own)[0][0]["joke"] == "yes"
    assert (
        "no: Meant in earnest.\nyes: Meant in jest." in server.bodies[0]["messages"][0]["content"]
    )
    ask("classify", file, "--definitions", saved("task1: {Sexist: In my sense.}", "one.yaml"))
    assert "\nsexist: In my sense." in server.bodies[1]["messages"][0]["content"]
    for options, message in [
        (("--task", "task3"), "no task 'task3'"),
        (("--definitions", saved("- a", "list.yaml")), "is not YAML with"),
        (("--definitions", saved("a: {x: b, X.: c}", "twins.yaml")), "differ in their letters"),
        (("--definitions", saved("id: {x: b, y: c}", "id.yaml")), "Rename"),
        (("--recipe", "edos"), "no definition"),
    ]:
        assert message in ask("classify", file, *options)[1]


def test_a_post_that_is_asked_about_is_never_an_example(ask, server, tmp_path):
    tweets = annotated_tweets(20)
    examples = write_json(tmp_path / "tweets.json", tweets)
    assert "would flatter" in ask("classify", examples, "--examples", examples)[1]
    asked = {
        id_: {"id_EXIST": id_, "meme": "1.png", "lang": "en", "text": each["tweet"].upper() + "!"}
        for id_, each in [*tweets.items()][::2]
    }
    server.reply, file = lambda *_: yes(0.9), write_json(tmp_path / "memes.json", asked)
    ask("classify", file, "--examples", examples, "--shots", 3, "--task", "task2")
    first, second = (
        next(b["messages"][1:-1] for b in server.bodies if label in b["messages"][0]["content"])
        for label in ("YES:", "DIRECT:")
    )
    assert sorted(each["content"] for each in first[1::2]) == ["NO"] * 3 + ["YES"] * 3
    assert {each["content"] for each in second[1::2]} == {"DIRECT", "JUDGEMENTAL"}
    shown = {json.loads(each["content"])["post"].upper() + "!" for each in first[::2] + second[::2]}
    assert shown.isdisjoint(each["text"] for each in asked.values())


@pytest.fixture
def classified(ask, server, tmp_path):
    """Memes, and a CSV of a model that knows which are sexist but refuses one in eight."""
    memes = annotated_media(40, "memes")
    file = write_json(tmp_path / "memes.json", memes)
    refused = {each["text"] for each in [*memes.values()][::8]}
    sexist = {each["text"] for each in memes.values() if each["labels_task2_1"].count("YES") > 3}
    server.reply = lambda text, _: (
        completion("No way.") if text in refused else yes(0.9 if text in sexist else 0.1)
    )
    return file, ask("classify", file, "--keep-columns", out="llm.csv")[0]


def test_a_member_leaves_unanswered_rows_to_the_others(classified, tmp_path, caplog):
    (file, table), both = classified, ["en", "es"]
    members = {
        "words": {"backbone": "tf-idf", "languages": both},
        "llm": {"backbone": "probabilities", "files": str(table), "languages": both},
    }
    values = {"edition": 2025, "members": members, "tasks": {"task1": {}}, "holdout": "common"}
    (recipe := tmp_path / "a.yaml").write_text(
        yaml.safe_dump(values | {"vote": {"method": "mean"}})
    )
    for overrides in ({"members.words": None}, {"vote.method": "majority"}):
        with pytest.raises(ExistError, match="unanswered for 10 of 80 ids"):
            train(file, recipe=recipe, run=tmp_path / "run", overrides=overrides)
    run = train(file, recipe=recipe, run=tmp_path / "run")
    assert "unanswered for 10 of 80 ids" in caplog.text
    found = [each.labels["task1"] == "YES" for each in load(run).predict(file)]
    expected = [
        each["labels_task2_1"].count("YES") > 3 for each in json.loads(file.read_bytes()).values()
    ]
    assert found == expected


def test_estimate_reads_the_table(classified, command):
    file, table = classified
    memes = json.loads(file.read_bytes())
    answered = {id_: each for n, (id_, each) in enumerate(memes.items()) if n % 8}
    for each in [*answered.values()][:6]:  # or the gold would be a copy of the answers
        each["labels_task2_1"] = ["YES"] * 6
    gold = write_json(file.with_name("gold.json"), answered)
    status, printed, said = command("estimate", table, "--gold", gold, "--json")
    assert status == 0, said
    sexist = [each["labels_task2_1"].count("YES") > 3 for each in answered.values()]
    assert json.loads(printed)[0]["estimate"] == pytest.approx(sum(sexist) / len(sexist), abs=1e-5)
