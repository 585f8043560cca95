"""The helper's files, a round trip's messages, and the circuit library's objects."""

from functools import partial

import msgspec

from decoders.cases import Case, case, enveloped, through_file
from hushmeter import circuits, exchange
from hushmeter_cloud.helper_files import ADDRESS_FILE, HelperAddress, read_helper_url
from hushmeter_cloud.helper_link import RemoteHelper
from hushmeter_core import envelope, messages
from hushmeter_core.multikey import trips
from hushmeter_core.multikey.helper_key import pack_helper, unpack_helper
from hushmeter_core.multikey.protocols import blinded, packed
from hushmeter_core.multikey.tasks import Switch
from hushmeter_helper.credentials import CREDENTIALS_FILE, Credentials
from hushmeter_helper.worker import reply_to
from support.multikey import small_helper


@case
def a_helpers_key(_world):
    return enveloped(unpack_helper, pack_helper(small_helper()), codec=msgspec.msgpack)


@case
def a_helpers_credentials(world):
    read = through_file(
        world.scratch / "h" / CREDENTIALS_FILE, lambda p: Credentials.read(p.parent)
    )
    valid = Credentials([]).adding("cloud", bytes(32)).revoking("cloud")
    return Case(read, [valid.to_json()], codec=msgspec.json)


@case
def a_helpers_address(world):
    read = through_file(world.scratch / "h" / ADDRESS_FILE, lambda p: read_helper_url(p.parent))
    return Case(read, [HelperAddress("https://localhost:8480").to_json()], codec=msgspec.json)


@case
def a_helpers_invitation(_world):
    def read(data):
        exchange.is_of_kind(data, exchange.HelperInvitation)
        return exchange.decode(data, exchange.HelperInvitation, "it")

    valid = exchange.HelperInvitation("https://localhost:8480", None, msgspec.Raw(b"{}"))
    return Case(read, [msgspec.json.encode(valid)], codec=msgspec.json)


@case
def a_piece_of_a_round_trip(_world):
    helper = small_helper()
    key_id, key = helper.public.key_id, circuits.new_key(helper.public).public

    def answer(data):
        reply = reply_to(helper, trips.decode_piece(key_id, data).tasks)
        assert not reply.failure or reply.failure.error != "UnavailableError", reply.failure

    (piece,) = trips.pieces([Switch(blinded(key.encrypt(1))[0], [packed(key)])])
    return enveloped(answer, messages.encode(key_id, piece), codec=msgspec.msgpack)


@case
def a_helpers_replies(_world):
    key_id = small_helper().public.key_id

    def framed(payload):
        data = envelope.wrap("message", key_id, payload)
        return trips.HEARTBEAT + len(data).to_bytes(4, "little") + data

    payload = msgspec.msgpack.encode(trips.Reply([[b"an answer"]]))
    return Case(
        lambda d: list(trips.decode_replies(key_id, [d])), [payload], framed, msgspec.msgpack
    )


@case
def a_helpers_refusal(_world):
    link = RemoteHelper(small_helper().public, None)
    valid = b'{"type": "Failure", "error": "PolicyError", "message": "no"}'
    return Case(lambda data: link._refusal(401, [data]), [valid], codec=msgspec.json)


def _listed(make):
    public = small_helper().public
    item = make(circuits.new_key(public))
    read = partial(circuits.from_bytes, public, kind=type(item))
    return enveloped(read, circuits.to_bytes(public, [item]), codec=msgspec.msgpack)


@case
def a_circuits_secret_keys(_world):
    return _listed(lambda key: key)


@case
def a_circuits_results(_world):
    return _listed(lambda key: circuits.Result(key.public.encrypt(1), -5, 5))
