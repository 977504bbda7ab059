"""Many requests at once: batches, limits and failures."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from exist_ensemble.serve.batcher import BATCH_TEXTS
from tests.serve.conftest import begin_body, metric, requests, wait_until

POSTS = [f"Women {'really ' * n}cannot be trusted with {n} jobs" for n in range(10)]
POSTS += [f"Las mujeres {'no ' * n}saben de {n} cosas" for n in range(10)]


@pytest.fixture
def ask():
    with ThreadPoolExecutor(32) as pool:
        yield lambda client, *texts, **options: pool.submit(
            client.post, "/predict", json={"texts": texts} | options
        )


def occupy(client, held, ask):
    """Both workers, so that whatever comes next waits."""
    first = ask(client, "one")
    wait_until(lambda: len(held.calls) == 1)
    second = ask(client, "two")
    wait_until(lambda: len(held.calls) == 2)
    return [first, second]


def test_waiting_requests_share_a_batch_and_keep_their_own_scores(served, held, ask):
    occupy(client := served(held), held, ask)
    thresholds = [None, 1e-9] * 10
    waiting = [ask(client, text, threshold=p) for text, p in zip(POSTS, thresholds, strict=True)]
    wait_until(lambda: metric(client, "exist_queue_texts") == 22)
    held.free.set()
    together = [each.result().json() for each in waiting]
    assert [len(texts) for texts in held.calls] == [1, 1, 10, 10]
    alone = (ask(client, text, threshold=p) for text, p in zip(POSTS, thresholds, strict=True))
    assert together == [each.result().json() for each in alone]


def test_long_texts_do_not_pile_up_in_one_batch(served, held, ask):
    occupy(client := served(held), held, ask)
    waiting = [ask(client, " " * 9000) for _ in range(4)]
    wait_until(lambda: metric(client, "exist_queue_texts") == 6)
    held.free.set()
    assert [each.result().status_code for each in waiting] == [200] * 4
    assert [len(texts) for texts in held.calls] == [1, 1, 2, 2]


def test_a_full_queue_refuses_at_once_and_answers_what_it_accepted(served, held, ask):
    accepted = occupy(client := served(held, queue=5), held, ask)
    accepted.append(ask(client, *POSTS[:3]))
    wait_until(lambda: metric(client, "exist_queue_texts") == 5)
    refused = [each.result() for each in [ask(client, text) for text in POSTS]]
    assert {(each.status_code, each.headers["Retry-After"]) for each in refused} == {(503, "1")}
    assert client.get("/health").status_code == 200
    held.free.set()
    assert [len(each.result().json()["predictions"]) for each in accepted] == [1, 1, 3]
    assert ask(client, *POSTS).result().status_code == 200  # or it never could be answered


def test_a_large_body_is_refused_before_it_arrives(served):
    client = served(body=100, file=200)
    for path, most in (("/predict", 100), ("/files", 200)):
        with begin_body(client, most + 1, path=path) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"
    response = client.post("/predict", content=iter([b" " * 60] * 2))  # with no stated length
    assert (response.status_code, "up to 100 bytes" in response.json()["error"]) == (413, True)
    assert client.post("/predict", content=b" " * 5_000_000).status_code == 413


def test_a_large_request_lets_others_take_turns(served, held, ask):
    client = served(held)
    large = [ask(client, *[name] * 3 * BATCH_TEXTS) for name in ("", " ")]
    wait_until(lambda: len(held.calls) == 2)
    small = ask(client, "a post")
    wait_until(lambda: metric(client, "exist_queue_texts") == 6 * BATCH_TEXTS + 1)
    held.free.set()
    assert [each.result().status_code for each in (*large, small)] == [200] * 3
    assert ["a post"] in held.calls[2:4]


def test_an_abandoned_request_is_not_computed(served, held, ask):
    def begin(texts):
        body = json.dumps({"texts": texts}).encode()
        return begin_body(client, len(body), body)

    client = served(held)
    with begin(["begun"] * 3 * BATCH_TEXTS):
        wait_until(lambda: held.calls)
        wanted = ask(client, "wanted")
        wait_until(lambda: len(held.calls) == 2)
        with begin(["waiting"]):
            wait_until(lambda: metric(client, "exist_queue_texts") == 3 * BATCH_TEXTS + 2)
    wait_until(lambda: requests(client, "/predict", 499) == 2)
    assert metric(client, "exist_queue_texts") == 1
    held.free.set()
    assert [wanted.result().status_code, ask(client, "later").result().status_code] == [200, 200]
    assert held.calls == [["begun"] * BATCH_TEXTS, ["wanted"], ["later"]]


def test_a_failure_spares_its_neighbours_and_no_post_is_logged(served, held, ask, caplog):
    caplog.set_level("DEBUG", "exist_ensemble")
    occupy(client := served(held), held, ask)
    texts = ("poison pill", "pill " * 500, "Die Pille liegt schon seit gestern auf dem Küchentisch")
    waiting = [ask(client, text) for text in texts]
    wait_until(lambda: metric(client, "exist_queue_texts") == 5)
    held.free.set()
    assert [each.result().status_code for each in waiting] == [500, 200, 200]
    [message] = caplog.messages
    assert "ValueError" in message
    assert "pill" not in message
    assert metric(client, "exist_queue_texts") == 0
