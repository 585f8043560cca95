"""Recipients' keys, result files, and the messages about held answers."""

from datetime import date
from functools import partial
from zoneinfo import ZoneInfo

import msgspec

from decoders.cases import Case, case, enveloped
from hushmeter.openings.console import message_in
from hushmeter.openings.recipients import RecipientKey
from hushmeter.openings.result_file import ComparisonRecord, ResultFile
from hushmeter_core.channels import default_channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.multikey import petitions
from hushmeter_core.multikey.comparison import ComparisonRequest, Standings
from hushmeter_core.multikey.opening import Delivery, Recipient
from support.multikey import small_helper

_TICKET, _SEED = b"t" * 16, b"s" * 8
_REQUEST = ComparisonRequest("elm", "kwh", date(2013, 3, 1), date(2013, 3, 2))
_DELIVERY = Delivery({"elm-1": [b"pack"]}, {"elm-1": _SEED})
_STANDINGS = Standings(
    _REQUEST, default_channel("kwh", []), {"elm-1": 3}, True, [], 5, {}, _DELIVERY
)
_CANVASS = petitions.Canvass(
    "joint",
    "sum(kwh)",
    b"key",
    [petitions.Signed(_TICKET, b"a", bytes(64))],
    [petitions.Asked("elm-1", _SEED, 0)],
)
# The world's deployment is a labhe one, whose clients send none of these.
MESSAGES = [
    petitions.Petition([_TICKET], 5, "why"),
    petitions.Enquiry(_TICKET),
    petitions.Verdict(_TICKET, "sum(kwh)", 0, {"elm-2": petitions.Obstacle.ERASED}, [_DELIVERY]),
    petitions.Replies([petitions.Reply(_TICKET, "elm-1", b"share")]),
    petitions.Canvasses([_CANVASS]),
    _REQUEST,
    _STANDINGS,
]


@case
def a_recipients_key(_world):
    parameters = small_helper().public
    valid = RecipientKey.generate("council", parameters).to_bytes(parameters)
    return enveloped(partial(RecipientKey.from_bytes, parameters), valid, codec=msgspec.msgpack)


@case
def a_recipients_public_file(_world):
    parameters = small_helper().public
    valid = RecipientKey.generate("council", parameters).public.to_bytes(parameters)
    return enveloped(partial(Recipient.from_bytes, parameters), valid, codec=msgspec.msgpack)


@case
def a_result_file(_world):
    deployment = Deployment(small_helper().public, 1800, ZoneInfo("UTC"))
    valid = ResultFile(deployment, ComparisonRecord(_STANDINGS)).to_bytes()
    return enveloped(ResultFile.from_bytes, valid, codec=msgspec.msgpack)


@case
def a_meters_reply_at_its_console(_world):
    group = small_helper().group

    def decode(data):
        return message_in(data.decode(errors="replace").splitlines(), group, "elm-1")

    return Case(decode, [b"ready\nopened " + b"0f" * (group.width // 2)])
