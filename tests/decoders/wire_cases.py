"""What arrives over a network: frames, MQTT, HTTP, and the messages of the cloud's API."""

import io
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import msgspec

from decoders.cases import CASES, Case, case, enveloped
from decoders.openapi import OPERATIONS
from hushmeter.http_response import Response
from hushmeter_core import envelope, frames, messages
from hushmeter_core.answer import Failure
from hushmeter_core.errors import HushmeterError
from hushmeter_core.frames import Enrol, Hello, Kind, Reading, Receipt, Welcome
from hushmeter_gateway import mqtt
from hushmeter_gateway.journal import catch_up
from support.homes import MARCH


@case
def an_envelope(world):
    valid = envelope.wrap("thing", world.key_id, b"payload")
    decode = partial(envelope.unwrap, "thing", key_id=world.key_id)
    return Case(decode, [valid[:-8]], lambda body: body + envelope._checksum(body))


@case
def an_envelopes_kind(world):
    return Case(envelope.kind_of, [envelope.wrap("thing", world.key_id, b"payload")], bytes)


def message(kind, world):
    seen = world.messages[kind]
    assert seen, f"no {kind.__name__} passed: have `_exercise` in world.py send one"
    decode = partial(messages.decode, world.key_id, kind=kind)
    valid = [messages.encode(world.key_id, each) for each in seen[:3]]
    return enveloped(decode, *valid, codec=msgspec.msgpack, examples=15)


for operation in OPERATIONS.values():
    for kind in (operation.request, operation.response):
        if isinstance(kind, type):
            CASES[f"message_{kind.__name__}"] = partial(message, kind)


@case
def a_streamed_answer(world):
    *parts, results = world.answer

    def seal(payload):
        item = envelope.wrap("message", world.key_id, payload)
        return len(item).to_bytes(4, "little") + item + messages.encode_item(world.key_id, results)

    def decode(data):
        return list(messages.decode_items(world.key_id, [data[:3], data[3:40], data[40:]]))

    return Case(decode, list(map(msgspec.msgpack.encode, [*parts, results])), seal, msgspec.msgpack)


@case
def a_refusal(_):
    def decode(body):
        assert isinstance(messages.refusal(400, body), HushmeterError)

    return Case(decode, [msgspec.json.encode(Failure("PolicyError", "no"))], codec=msgspec.json)


def _frames(world):
    """Each is its kind, and then its body."""
    meter, public = world.meter, world.master.public
    full = meter.reading(MARCH + 1, 5)
    full = Reading(full.seed, full.slot, (frames.Entry(0, bytes(16), public.pack(4)),))
    bodies = {
        Kind.HELLO: Hello(bytes(16), meter.seed.id),
        Kind.ENROL: Enrol(1, meter.seed.id, 1800, meter.seed.seal(public).data),
        Kind.LEAN_READING: meter.reading(MARCH, 5),
        Kind.FULL_READING: full,
    }
    return [bytes([kind]) + body.pack() for kind, body in bodies.items()]


@case
def a_frame_from_its_seal_to_its_block(world):
    link = world.meter.link

    def decode(frame):
        world.rig.reception.handle([(link.topic("up"), frame)])
        catch_up(world.rig.store)

    def seal(data):
        return link.seal(data[0] if data else 0, data[1:])

    # The gateway counts a bad frame and goes on, so nothing at all may come out.
    return Case(decode, _frames(world), seal, refusal=(), examples=150)


@case
def a_frames_body(world):
    readers = [Hello.unpack, Enrol.unpack, Welcome.unpack, Receipt.unpack]
    readers += [partial(Reading.unpack, beta_bytes=width) for width in (0, 256)]
    valid = [bytes([number]) + _frames(world)[3][1:] for number in range(len(readers))]
    return Case(lambda data: readers[sum(data[:1]) % len(readers)](data[1:]), valid)


@case
def a_topic(world):
    valid = [world.meter.link.topic("up").encode()]
    return Case(lambda data: frames.meter_id_of(data.decode(errors="replace")), valid)


def _peer(data):
    """A socket that gives the bytes a few at a time, and then ends."""
    stream = io.BytesIO(data)
    calls = dict.fromkeys(["setsockopt", "settimeout", "sendall", "close"], lambda *_: None)
    return SimpleNamespace(recv=lambda size: stream.read(min(size, 1 + len(data) % 61)), **calls)


@case
def a_brokers_bytes(_):
    """Both socket readers promise an OSError, which their callers report or retry."""
    ready = SimpleNamespace(register=lambda *_: None, poll=lambda _: True)

    def decode(data):
        with (
            patch("socket.create_connection", lambda *_, **__: _peer(data)),
            patch("select.poll", lambda: ready),
        ):
            session = mqtt.Session(("127.0.0.1", 1), frames.UPLINK_TOPICS)
            return session.receive(60), session.receive(60)

    publish = b"\x32\xcf\x01\x00\x03a/b\x00\x07" + bytes(200)
    valid = b"\x20\x02\0\0" + b"\x90\x03\xff\xff\x01" + b"\xd0\0\x40\x02\0\1" + 4 * publish
    return Case(decode, [valid], refusal=OSError, examples=100)


@case
def an_http_response(_):
    valid = [
        b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok",
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
        b"HTTP/1.0 503 No\r\nConnection: close\r\n\r\nuntil the end",
    ]
    return Case(lambda data: Response(_peer(data)).read(), valid, refusal=OSError, examples=100)
