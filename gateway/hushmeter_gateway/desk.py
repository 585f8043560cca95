"""What the gateway's operator does beside the running service: enrol, import, close."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from hushmeter_core.blocks import HOLDING_COLUMNS, Block, Holding
from hushmeter_core.channels import Channel, undeclared
from hushmeter_core.errors import InputError, LabelReuseError
from hushmeter_core.frames import Link, Status
from hushmeter_core.handoff import Claim
from hushmeter_core.moves import Placement
from hushmeter_core.multikey.bcp import PublicKey
from hushmeter_core.names import checked_name
from hushmeter_core.pages import first_slot
from hushmeter_core.runs import Integers
from hushmeter_core.sealing import is_well_sealed
from hushmeter_core.seeds import SealedSeed
from hushmeter_gateway.closing import close_slots
from hushmeter_gateway.corrections import check_correctable, require_unchained
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.forwarder import Forwarder, resend
from hushmeter_gateway.journal import catch_up, file_journal
from hushmeter_gateway.links import Links
from hushmeter_gateway.moves import learn_moves, page_now
from hushmeter_gateway.multikey.products import Products
from hushmeter_gateway.registry import Origin, Registry
from hushmeter_gateway.shelf import Shelf
from hushmeter_gateway.store import Store
from hushmeter_gateway.uplink import Uplink

log = logging.getLogger(__name__)

CONFIRMATION_SECONDS = 3 * 3600  # every connected meter says hello within that time


def enrol_meters(
    store: Store, cohorts: dict[str, str | None], channels: Sequence[Channel]
) -> dict[str, Link]:
    """Give each meter its link. Enrolling a meter again gives the same link."""
    links, registry = Links(store, Credentials(store.folder, store.key_id)), Registry(store)
    with store.transaction():
        registry.declare(channels)
        return {
            name: links.give(registry.add_meter(name, cohort)) for name, cohort in cohorts.items()
        }


def confirm_clock(store: Store) -> None:
    with store.transaction():
        store.change_settings(clock_confirmed_until=int(time.time()) + CONFIRMATION_SECONDS)


class Desk:
    """Takes in what the importer has encrypted, as the service takes in frames."""

    def __init__(self, store: Store, uplink: Uplink) -> None:
        self._store = store
        self._registry = Registry(store)
        self.uplink = uplink
        self.open_policy = False  # as the cloud said in answer to the last claim

    def channels(self) -> list[Channel]:
        return self._registry.channels()

    def placement_for(self, meter: str, cohort: str | None) -> Placement:
        return self._registry.placement_for(meter, cohort)

    def learn_channels(self) -> None:
        declared = self.uplink.negotiate(Claim(dry=True)).channels
        with self._store.transaction():
            self._registry.declare(declared)

    def claim(
        self, cohorts: Mapping[str, str | None], channels: Iterable[Channel], *, dry: bool = False
    ) -> None:
        """Have the cloud hold these meters and their cohorts to this gateway, or only check."""
        own = {checked_name("meter", m): self.placement_for(m, c).first for m, c in cohorts.items()}
        claim = Claim(list(channels), own, dry)
        undeclared(self.channels(), claim.channels)
        try:
            answer = self.uplink.negotiate(claim)
        except InputError:
            known = self.channels()
            self.learn_channels()
            if self.channels() == known:
                raise
            raise InputError(
                "another gateway has declared a channel that this one did not know of. Nothing "
                "was stored, and it is known now: run this again"
            ) from None
        self.open_policy = answer.open_policy
        if answer.moves:
            with self._store.transaction():
                for meter in own.keys() & {move.meter for move in answer.moves}:
                    self._registry.add_meter(meter, own[meter])  # a restore may have lost it
                learn_moves(self._store, answer.moves)

    def is_live(self, meter: str) -> bool:
        known = self._registry.meter(meter)
        return known is not None and bool(known.live)

    def holdings(self, meters: Sequence[str]) -> list[Holding]:
        """The labels that the gateway or the cloud holds: either may have been restored."""
        catch_up(self._store)
        query = f"SELECT released & ~unsent, {HOLDING_COLUMNS} FROM blocks WHERE meter = ?"
        own = [
            (Holding(*row), acknowledged)
            for meter in meters
            for acknowledged, *row in self._store.db.execute(query, (meter,))
        ]
        cloud = self.uplink.holdings(meters)
        in_cloud, erased = cloud.holdings, set(cloud.erased)
        due = [
            (h, slots) for h, slots in own if h.page >= cloud.first_page and h.meter not in erased
        ]
        arrived: dict[tuple[bytes, int, int, int], int] = defaultdict(int)
        for h in in_cloud:
            arrived[h.seed, h.channel, h.revision, h.page] |= h.present
        if any(slots & ~arrived[h.seed, h.channel, h.revision, h.page] for h, slots in due):
            log.warning("the cloud lacks readings that it once took: resending what is still kept")
            resend(self._store)
        return list({*in_cloud, *(holding for holding, _ in own)})

    def check_correctable(self, meter: str, channel: int, revision: int, slots: Integers) -> None:
        check_correctable(self._store, meter, channel, revision, slots)

    def is_retired(self, seed: bytes) -> bool:
        known = self._registry.seed(seed)
        return known is not None and known.retired

    def enrol(
        self,
        channels: Iterable[Channel],
        seeds: Iterable[tuple[str, str, SealedSeed]],
        key_id: bytes,
    ) -> None:
        """`key_id` names the master key that the seeds are sealed under."""
        channels, seeds = list(channels), list(seeds)
        public = self._store.public_key(key_id)
        for name, _, sealed in seeds:
            if not (
                self._registry.seed(sealed.id) or is_well_sealed(public, sealed.id, sealed.data)
            ):
                raise InputError(
                    f"the seed of meter {name} is not sealed, or its key not proven, as this "
                    "deployment needs: check that the importer's folder is this deployment's"
                )
        self.claim({name: cohort for name, cohort, _ in seeds}, channels)
        with self._store.transaction():
            self._registry.declare(channels)
            for name, cohort, sealed in seeds:
                meter = self._registry.add_meter(name, cohort)
                if self._registry.enrol(meter, sealed, key_id, Origin.IMPORT) is not Status.STORED:
                    raise LabelReuseError(
                        f"the importer's seed for meter {name} is retired or another meter's: "
                        "stop other imports and run this one again"
                    )

    def product_key(self, cohort: str) -> PublicKey:
        """Of the gateway and the cohort's meters. It is published now, if they have changed."""
        products = Products(self._store, Credentials(self._store.folder, self._store.key_id))
        with self._store.transaction():
            today = products.candidates(cohort, page_now(self._store)).seeds
            roster = products.publish(cohort, today or products.candidates(cohort, None).seeds)
        return self._store.deployment.parameters.key(roster.key)

    def store_and_close(self, blocks: Sequence[Block]) -> None:
        """Store blocks and close their slots in one commit, so that none of them is late."""
        first_key = self._store.deployment.key(0)
        later = self._registry.later_keys({block.seed for block in blocks if block.beta})
        touched: dict[tuple[str, int], int] = defaultdict(int)
        for block in blocks:
            block.check(later.get(block.seed, first_key))
            touched[block.cohort, block.page] |= block.present
        with self._store.transaction():
            file_journal(self._store)
            self._store.advance_epoch()
            shelf = Shelf(self._store)
            for cohort, page in touched:
                shelf.cohort_page(cohort, page)
            self._require_placed(blocks)
            for block in blocks:
                if taken := block.present & ~shelf.judge(block).fresh:
                    when = self._store.deployment.time_of(first_slot(block.page, taken))
                    raise LabelReuseError(
                        f"a reading of meter {block.meter} at {when} arrived during the import: "
                        "run the import again to store the rest"
                    )
                if block.revision:
                    label = (block.meter, block.channel, block.page)
                    require_unchained(self._store, *label, block.present)
                shelf.add(block)
            close_slots(self._store, shelf, touched)

    def _require_placed(self, blocks: Sequence[Block]) -> None:
        moved = {meter for (meter,) in self._store.db.execute("SELECT meter FROM moves")}
        for block in blocks:
            if block.meter in moved and (
                self.placement_for(block.meter, None).at(block.page) != block.cohort
            ):
                raise InputError(
                    f"meter {block.meter} was moved during the import: run the import again to "
                    "store the rest"
                )

    def hand_off(self) -> None:
        catch_up(self._store)
        Forwarder(self._store, self.uplink).drain()


@contextmanager
def open_desk(store: Store, cloud_url: str) -> Iterator[Desk]:
    Credentials(store.folder, store.key_id)  # refuses a folder that holds the master secret
    with Uplink.open(store, cloud_url) as uplink:
        yield Desk(store, uplink)
