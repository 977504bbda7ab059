"""Clients that are slow, or that stop."""

import json
import socket
from contextlib import ExitStack, suppress
from select import select

import pytest

from tests.serve.conftest import begin_body, connect, requests, wait_until
from tests.serve.test_files import outcome, send

NEVER = 1000  # seconds


def drip(connection, part=b"a"):
    """Never pause, and give what the server then says: nothing, if it only hangs up."""
    with connection, suppress(ConnectionError):
        for _ in range(3000):
            if select([connection], [], [], 0.02)[0]:
                return connection.recv(12)
            connection.sendall(part)
        raise AssertionError("The server is still waiting.")
    return b""


def ask_without_reading(client):
    """For more than the system's buffers hold."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", client.base_url.port))
    connection.sendall(b"GET /docs/static/swagger-ui-bundle.js HTTP/1.1\r\nHost: here\r\n\r\n" * 20)
    wait_until(lambda: any(each.flow.write_paused for each in connections(client)))
    return connection


def connections(client):
    return [*client.server.server_state.connections]


@pytest.mark.parametrize("path", ["/predict", "/files?name=a.csv"])
def test_a_body_that_drips_is_given_up_however_well_it_began(served, path):
    client = served(pause=0.2, seconds=NEVER)
    assert drip(begin_body(client, 2_000_000, b" " * 1_900_000, path)) in (b"HTTP/1.1 408", b"")
    wait_until(lambda: requests(client, path.partition("?")[0], 408) == 1)


def test_a_body_has_a_whole_deadline(served):
    with begin_body(served(pause=NEVER, seconds=0.1), 10, b"{") as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


@pytest.mark.parametrize(
    ("start", "part"),
    [
        (b"", b""),
        (b"GET / HTTP/1.1\r\nHost: ", b"a"),
        (b"POST /predict HTTP/1.1\r\nHost: here\r\nContent-Length: 9999999\r\n\r\n", b"a"),
    ],
    ids=["silent", "in its headers", "in a refused body"],
)
def test_an_idle_connection_is_closed(served, start, part):
    connection = connect(client := served(pause=0.2), start)
    with connection, suppress(ConnectionError):
        wait_until(lambda: connections(client))
        wait_until(lambda: connection.sendall(part) or not connections(client))
    wait_until(lambda: not connections(client))


def test_a_slow_answer_is_not_the_clients_fault(served, held):
    client, body = served(held, pause=1, seconds=1), b'{"texts": ["a post"]}'
    with begin_body(client, len(body), body) as waiting:
        wait_until(lambda: held.calls)
        assert drip(connect(client), b"") == b""  # by which time every deadline has passed
        held.free.set()
        assert waiting.recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize(
    "limits", [{"pause": 1, "seconds": NEVER}, {"pause": NEVER, "seconds": 0.1}]
)
def test_an_answer_that_is_not_taken_is_cut_off(served, limits):
    with ask_without_reading(client := served(**limits)):
        wait_until(lambda: not connections(client))


def test_stalled_uploads_hold_no_place(served):
    client = served(pause=NEVER)
    with ExitStack() as stalled:
        for _ in range(5):
            stalled.enter_context(begin_body(client, 100, b"text\n", "/files?name=a.csv"))
        assert outcome(send(client, "text\na post\n"))[1]["done"] == 1


def test_stalled_bodies_make_way_when_memory_is_short(served):
    client = served(body=1000, file=1, pause=NEVER)
    with ExitStack() as stack:
        stalled = [stack.enter_context(begin_body(client, 1000, b" " * 999)) for _ in range(17)]
        wait_until(lambda: requests(client, "/predict", 503) == 1)
        assert client.post("/predict", json={"texts": ["a" * 900]}).status_code == 200
        wait_until(lambda: len(select(stalled, [], [], 0)[0]) == 2)
        assert {each.recv(12) for each in select(stalled, [], [], 0)[0]} == {b"HTTP/1.1 503"}


def test_whole_bodies_that_wait_have_a_limit_between_them(served, held):
    client, body = served(held, body=1000, file=1), json.dumps({"texts": [" " * 980]}).encode()
    with ExitStack() as stack:
        for _ in range(17):
            stack.enter_context(begin_body(client, len(body), body))
        wait_until(lambda: requests(client, "/predict", 503) == 1)
    wait_until(lambda: requests(client, "/predict", 499) == 16)
    held.free.set()
    assert client.post("/predict", json={"texts": [" " * 980]}).status_code == 200


def test_slow_clients_do_not_hold_up_a_stop(served):
    client = served(pause=NEVER, seconds=NEVER, grace=0.1)
    with connect(client), begin_body(client, 100, b"{"), ask_without_reading(client):
        client.server.should_exit = True
        wait_until(lambda: not connections(client))
