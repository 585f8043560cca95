"""What a frame costs a multi-key gateway, in CPU time: `python -m bench.multikey_gateway`."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

from hushmeter.embedded.create import create_home
from hushmeter_cloud.policy import Policy
from hushmeter_core.frames import Enrol, Kind, Link, Receipt, Status
from hushmeter_core.multikey.bcp import PublicKey
from hushmeter_core.multikey.enrolment import enrolment_of, key_of
from hushmeter_core.multikey.frames import KeyedEntry, KeyedReading
from hushmeter_core.multikey.helper_key import generate_helper
from hushmeter_core.multikey.parameters import PARAMETER_SETS
from hushmeter_core.seeds import Seed
from hushmeter_gateway.closing import close_range
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.desk import enrol_meters
from hushmeter_gateway.engines import reception_for
from hushmeter_gateway.multikey.products import Products
from hushmeter_gateway.store import Store

METERS, INTERVAL = 50, 1800


def _reading(seed: Seed, slot: int, key: PublicKey) -> bytes:
    entry = KeyedEntry(0, bytes(16), key.encrypt(1 << 128).pack())
    return KeyedReading(seed.id, slot, key.group.pack(key.h), (entry,)).pack()


def _time(name: str, store: Store, links: Sequence[Link], kind: Kind, bodies: list[bytes]) -> None:
    """From the sealed frames to their receipts and, for readings, to their fold."""
    reception = reception_for(store, Credentials(store.folder, store.key_id))
    frames = [(x.topic("up"), x.seal(kind, body)) for x, body in zip(links, bodies, strict=True)]
    started = time.process_time()
    answers = dict(reception.handle(frames))
    while reception.is_busy:
        answers.update(reception.step(0))
    close_range(store, None, 0, 1 << 32)
    spent = time.process_time() - started
    for link in links:
        _, body = link.open(answers[link.topic("down")], downlink=True)
        if Receipt.unpack(body).status != Status.STORED:
            raise SystemExit(f"{name}: the gateway refused one")
    print(f"{name}: {1000 * spent / len(links):.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--params", choices=PARAMETER_SETS, default="bcp2048")
    helper = generate_helper(parser.parse_args().params)
    group, seeds = helper.group, [Seed.generate() for _ in range(METERS)]
    with tempfile.TemporaryDirectory() as scratch:
        rules, zone = Policy("standard", 5), ZoneInfo("UTC")
        home = create_home(Path(scratch), helper, interval=INTERVAL, zone=zone, policy=rules)
        with Store(home.gateway) as store:
            links = list(enrol_meters(store, {s.id.hex(): "elm" for s in seeds}, []).values())
            bodies = [Enrol(0, s.id, INTERVAL, enrolment_of(s, group).data).pack() for s in seeds]
            _time("an enrolment", store, links, Kind.ENROL, bodies)
            with store.transaction():
                products = Products(store, Credentials(store.folder, store.key_id))
                roster = products.publish("elm", [seed.id for seed in seeds])
            product = store.deployment.parameters.key(roster.key)
            bodies = [_reading(seed, 1, product) for seed in seeds]
            _time("a reading under the product", store, links, Kind.KEYED_READING, bodies)
            bodies = [_reading(seed, 2, key_of(seed, group).public) for seed in seeds]
            _time("a reading under its meter's key", store, links, Kind.KEYED_READING, bodies)


if __name__ == "__main__":
    main()
