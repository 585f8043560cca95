"""Uploads to the lattice evaluator, and what its cache holds beside SEAL's objects."""

from functools import partial

import msgspec

from decoders.cases import Case, case, recorded, through_file
from hushmeter_cloud.lattice.files import Files
from hushmeter_cloud.lattice.shelf import Waiting
from hushmeter_cloud.lattice.tiles import Tile, Tiling
from hushmeter_core import envelope, messages
from hushmeter_core.answer import Labels, Reason
from hushmeter_core.lattice.wire import Upload


def cached(world, kind, content):
    files = Files(world.scratch / "cached", world.key_id)
    read = through_file(files.folder / "file", lambda _: kind.from_bytes(files.read("file")))
    return recorded(read, world, b"file", msgspec.msgpack.encode(content), codec=msgspec.msgpack)


@case
def a_tiling(world):
    tile = Tile((0,), {0: bytes(16)}, bytes(4), bytes(6))
    labels, withheld = [[Labels((0, 0), (0, 0), b"")]], [(0, Reason.THIN, 3)]
    return cached(world, Tiling, Tiling(labels, withheld, {1: (bytes(8), bytes(16))}, [tile]))


@case
def a_waiting_block(world):
    return cached(world, Waiting, Waiting(2, 0, bytes(32)))


@case
def a_bulk_message(world):
    def seal(payload):
        return envelope.wrap("bulk", world.key_id, messages._crc(payload)) + payload

    payloads = [msgspec.msgpack.encode(each) for each in world.messages[Upload]]
    decode = partial(messages.decode, world.key_id, kind=Upload)
    return Case(decode, payloads, seal, msgspec.msgpack)
