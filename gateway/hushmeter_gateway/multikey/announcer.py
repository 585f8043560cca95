"""Tells meters their cohort's product key, and serves its members one by one."""

from collections.abc import Iterator

from hushmeter_core.frames import FrameError, Kind
from hushmeter_core.multikey.frames import MAX_MEMBERS, MemberReply, MemberRequest, Product
from hushmeter_core.records import DamagedError
from hushmeter_gateway.multikey.products import Products, Roster
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.senders import Sender
from hushmeter_gateway.store import Store

Answer = tuple[Kind, bytes]


class Announcer:
    """A meter hears only of a roster that has its own current key."""

    def __init__(self, store: Store, products: Products, page: int) -> None:
        self._store = store
        self._page = page
        self._products = products
        self._version = products.newest_version()  # a meter learns of these with its next welcome
        self._rosters: dict[str, tuple[Roster, frozenset[bytes]] | None] = {}

    def news(self, page: int) -> set[str]:
        """The meters that have been put on a new roster, or may have moved, since the last call."""
        newest = self._products.newest_version()
        cohorts = self._products.cohorts_since(self._version) if newest > self._version else []
        rosters = filter(None, map(self._products.current, cohorts))
        seeds = (Registry(self._store).seed(seed) for one in rosters for seed in one.members)
        meters = {known.meter for known in seeds if known}
        if page != self._page:
            query = "SELECT meter FROM moves WHERE page > ? AND page <= ?"
            meters.update(name for (name,) in self._store.db.execute(query, (self._page, page)))
        self._version, self._page = newest, page
        for cohort in cohorts:
            self._rosters.pop(cohort, None)
        return meters

    def product_for(self, sender: Sender, page: int) -> Iterator[Answer]:
        if roster := self._roster_of(sender, page):
            yield Kind.PRODUCT, Product(roster.version, len(roster.members), roster.key).pack()

    def answer(self, sender: Sender, request: MemberRequest, page: int) -> Iterator[Answer]:
        roster = self._roster_of(sender, page)
        if roster is None or roster.version != request.version:
            yield from self.product_for(sender, page)
            return
        if request.index >= len(roster.members):
            raise FrameError("no such member")
        seed = roster.members[request.index]
        try:
            member = self._products.member(seed)
        except DamagedError:
            raise FrameError("member's key is damaged") from None
        yield Kind.MEMBER, MemberReply(roster.version, request.index, seed, member).pack()

    def _roster_of(self, sender: Sender, page: int) -> Roster | None:
        cohort = sender.placement.at(page)
        if cohort not in self._rosters:
            roster = self._products.current(cohort)
            fits = roster and len(roster.members) <= MAX_MEMBERS
            self._rosters[cohort] = (roster, frozenset(roster.members)) if roster and fits else None
        known = self._rosters[cohort]
        return known[0] if known and sender.seed in known[1] else None
