"""Brings the replayed meters of a multi-key home back to life, from the flash that they left."""

import socket
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from hushmeter.embedded.boards import BOARDS, HOST
from hushmeter.embedded.broker import run_broker
from hushmeter.embedded.consoles import Consoles
from hushmeter.embedded.firmware import Firmware, flash_path, meter_files
from hushmeter.embedded.fleet import feed_lines, run_fleet
from hushmeter.embedded.home import Home
from hushmeter.embedded.keyed_meters import set_consent
from hushmeter.embedded.pipeline import run_gateway
from hushmeter.embedded.processes import allow_open_files
from hushmeter_core.errors import InputError
from hushmeter_gateway.blobs import Profile
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.store import Store

_LOOPBACK = "127.0.0.1"


class _Place(NamedTuple):
    gateway: Home
    board: str


def replayed_meters(home: Home) -> list[str]:
    """Of every gateway in the home."""
    return sorted(_places(home))


@contextmanager
def run_replayed(
    home: Home, cloud_url: str, names: Collection[str] | None = None
) -> Iterator[None]:
    """A broker, every gateway, and the meters, connected and ready to be asked for consent.

    A gateway that runs already is not disturbed: it keeps its own broker and meters.
    """
    groups = _groups(home, names)
    with ExitStack() as stack:
        broker = stack.enter_context(run_broker())
        for gateway in (Home(home.path, name) for name in home.gateway_names):
            clock = partial(float, _end_of_replays(gateway))
            stack.enter_context(run_gateway(gateway, broker, cloud_url, clock))
        for place, own in groups.items():
            consoles = stack.enter_context(_run(place, own, broker))
            if place.board == HOST:
                feed_lines(consoles, dict.fromkeys(own, ""))
            else:
                consoles.exchange(dict.fromkeys(own, b"?sync\n"), "synced", "unsynced")
        yield


def store_consent(home: Home, names: Collection[str] | None, setting: str) -> int:
    """Return how many meters have the setting now."""
    if not (groups := _groups(home, names)):
        raise InputError(f"{home.path} has no replayed meter: run `hushmeter replay` first")
    for place, own in groups.items():
        with _run_unlinked(place, own) as consoles:
            set_consent(consoles, dict.fromkeys(own, setting), lines=place.board == HOST)
    return sum(map(len, groups.values()))


def open_with_meter(home: Home, name: str, ciphertexts: Sequence[bytes]) -> list[int | None]:
    """Each is A | B. Its message is mod N, or None if it is not under the meter's own key."""
    ((place, _),) = _groups(home, [name]).items()
    command = "open" if place.board == HOST else "?open"
    messages: list[int | None] = []
    with _run_unlinked(place, [name]) as consoles:
        for data in ciphertexts:
            line = f"{command} {data.hex()}\n".encode()
            if consoles.exchange({name: line}, "opened", "unopened")[name] == "opened":
                (digits,) = consoles.latest[name, "opened"]
                messages.append(int.from_bytes(bytes.fromhex(digits), "little"))
            else:
                messages.append(None)
    return messages


def _places(home: Home) -> dict[str, _Place]:
    """A meter that was replayed on several boards has its current seed on the last."""
    places = {}
    for gateway in (Home(home.path, name) for name in home.gateway_names):
        with Store(gateway.gateway) as store:
            store.deployment.parameters  # noqa: B018 (refuses the other engine)
            query = "SELECT name, link_id FROM meters WHERE link_id NOTNULL AND NOT live"
            for name, link_id in store.db.execute(query):
                paths = {board: flash_path(home, link_id, board) for board in (HOST, *BOARDS)}
                if used := [(p.stat().st_mtime_ns, b) for b, p in paths.items() if p.exists()]:
                    places[name] = _Place(gateway, max(used)[1])
    return places


def _groups(home: Home, names: Collection[str] | None) -> dict[_Place, list[str]]:
    places, groups = _places(home), defaultdict(list)
    for name in places if names is None else dict.fromkeys(names):
        if name not in places:
            raise InputError(
                f"{home.path} holds no flash of a meter {name}: it must have been replayed here, "
                "and not revoked or put in service since. `hushmeter meter list` has the names"
            )
        groups[places[name]].append(name)
    return groups


@contextmanager
def _run(
    place: _Place, names: Sequence[str], broker: tuple[str, int], *, linked: bool = True
) -> Iterator[Consoles]:
    firmware = Firmware(place.board, engine="multikey")
    allow_open_files(8 * len(names) + 256)
    with ExitStack() as stack:
        with Store(place.gateway.gateway) as store:
            profile = Profile(Registry(store).channels()[:1], broker)
            files = stack.enter_context(meter_files(place.gateway, store, firmware, names, profile))
        if place.board == HOST:
            yield stack.enter_context(run_fleet(firmware.image(), files, linked=linked))
        else:
            yield stack.enter_context(firmware.emulate(files, broker, linked=linked)).consoles


def _end_of_replays(gateway: Home) -> int:
    """At an earlier time a meter would find its mark in the future, and give up its key."""
    with Store(gateway.gateway) as store:
        (mark,) = store.db.execute("SELECT coalesce(max(mark), 0) FROM seeds").fetchone()
        return int(mark + 1) * store.deployment.interval


@contextmanager
def _run_unlinked(place: _Place, names: Sequence[str]) -> Iterator[Consoles]:
    """Their broker's address is one of our own, at which nothing listens."""
    with socket.socket() as unused:
        unused.bind((_LOOPBACK, 0))
        with _run(place, names, unused.getsockname(), linked=False) as consoles:
            yield consoles
