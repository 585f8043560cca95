"""The gateway's MQTT client, against Mosquitto and against a scripted broker."""

import socket
import threading
from contextlib import contextmanager

import pytest
from paho.mqtt.publish import multiple

from hushmeter.embedded.broker import run_broker
from hushmeter_core.frames import MAX_FRAME_BYTES
from hushmeter_gateway.mqtt import Session

WELCOME = b"\x20\x02\0\0" + b"\x90\x03\xff\xff\x01"


@contextmanager
def scripted(script):
    """A broker that sends these bytes one by one, and collects what it is sent."""
    heard = bytearray()

    def serve():
        with server.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for byte in script:
                connection.sendall(bytes([byte]))
            while data := connection.recv(4096):
                heard.extend(data)

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield server.getsockname(), heard
        thread.join()


def gather(session, count):
    messages = []
    while len(messages) < count:
        messages += session.receive(1)
    return messages


def test_frames_of_any_size_arrive_and_a_huge_one_is_cut_short():
    payloads = [b"", b"a" * 127, b"b" * 20_000, b"c" * 3_000_000, b"last"]
    with run_broker() as broker, Session(broker, "t/+") as session:
        multiple([(f"t/{n}", payload, n % 2) for n, payload in enumerate(payloads)], *broker)
        got = dict(gather(session, 5))
        assert MAX_FRAME_BYTES < len(got.pop("t/3")) < 100_000
        assert got == {f"t/{n}": payloads[n] for n in (0, 1, 2, 4)}
        session.answer([("t/own", b"d" * 300)])
        assert gather(session, 1) == [("t/own", b"d" * 300)]


@pytest.mark.parametrize("answered", [False, True])
def test_a_frame_is_acknowledged_only_when_it_is_answered(answered):
    with (
        scripted(WELCOME + b"\x32\x07\0\x01t\x12\x34hi") as (broker, heard),
        Session(broker, "t") as session,
    ):
        assert gather(session, 1) == [("t", b"hi")]
        if answered:
            session.answer([])
    assert (b"\x40\x02\x12\x34" in heard) == answered


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (b"\x20\x02\0\x05", "refused the connection"),
        (WELCOME[:-1] + b"\x80", "refused the subscription"),
        (b"\x30\xff\xff\xff\xff", "malformed"),
        (b"\x32\x03\0\x09t", "malformed"),
    ],
)
def test_a_refusal_or_nonsense_is_a_connection_error(script, complaint):
    with scripted(script) as (broker, _), pytest.raises(ConnectionError, match=complaint):
        Session(broker, "t")
