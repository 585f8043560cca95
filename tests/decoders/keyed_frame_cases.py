"""The frames of a multi-key meter and its gateway."""

import tempfile
from functools import partial
from pathlib import Path

from decoders.cases import Case, case
from hushmeter_core.frames import Enrol, Kind, Link
from hushmeter_core.multikey import frames
from hushmeter_core.multikey.enrolment import enrolment_of, key_of
from hushmeter_core.seeds import Seed
from support.homes import MARCH, make_home
from support.keyed import KeyedRig
from support.meter_steps import relay
from support.multikey import small_helper


@case
def a_multikey_frames_body(_world):
    group, seed = small_helper().group, Seed.generate()
    secret, width = key_of(seed, group), group.width
    key, link = group.pack(secret.public.h), Link(bytes(8), bytes(8), bytes(32), bytes(32))
    entry = frames.KeyedEntry(0, bytes(16), secret.public.encrypt(1).pack())
    sized = [
        frames.KeyedReading(seed.id, 7, key, (entry,)),
        frames.Product(1, 2, key),
        frames.ConsentRequest(bytes(16), seed.id, "joint", bytes(64), key, key, "how much?"),
        frames.ConsentAnswer(bytes(16), seed.id, 0, key),
        relay(None, link, seed.id, secret, 7, {0: 1}),
    ]
    plain = [frames.MemberRequest(1, 0), frames.MemberReply(1, 0, seed.id, key)]
    readers = [partial(type(body).unpack, width=width) for body in sized]
    readers += [type(body).unpack for body in plain]
    valid = [bytes([number]) + body.pack() for number, body in enumerate(sized + plain)]
    assert [read(data[1:]) for read, data in zip(readers, valid, strict=True)] == sized + plain
    return Case(lambda data: readers[sum(data[:1]) % len(readers)](data[1:]), valid)


@case
def a_multikey_frame_from_its_seal_to_its_fold(world):
    rig = _rig(world)
    first, second = rig.meters(2)
    bodies = {
        Kind.ENROL: Enrol(
            1, first.seed.id, 1800, enrolment_of(first.seed, first.group).data
        ).pack(),
        Kind.KEYED_READING: first.reading(MARCH, 5).pack(),
        Kind.MEMBER_REQUEST: frames.MemberRequest(1, 0).pack(),
        Kind.CHAIN: first.relay(second.relay(None, MARCH + 1, 1), MARCH + 1, 2).handed_in(
            first.seed.id
        ),
    }
    rig.adopt([first])

    def decode(data):
        first.post(sum(data[:1]) % 0x80, data[1:])
        rig.work()
        rig.closer.close_due(0)

    return Case(decode, [bytes([kind]) + body for kind, body in bodies.items()], refusal=())


def _rig(world):
    folder = tempfile.mkdtemp(dir=world.home.path.parent)
    return world.enter_context(KeyedRig(make_home(Path(folder), small_helper(), policy="open")))
