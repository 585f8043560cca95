"""Counts what never leaves the gateway, so that the cloud can say what an answer lacks."""

from collections import defaultdict

from hushmeter_core.channels import PRODUCT_BASE
from hushmeter_core.handoff import Tally
from hushmeter_core.pages import to_flags
from hushmeter_gateway.store import Store


def tally_page(store: Store, cohort: str, page: int) -> list[Tally]:
    """A tally for each channel that has had readings which were not released."""
    where = "cohort = ? AND page = ? AND channel < ?"
    place = (cohort, page, PRODUCT_BASE)
    kept: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for channel, meter, slots in store.db.execute(
        f"""SELECT channel, meter, unfolded & ~released FROM blocks
            WHERE {where} AND released != present""",
        place,
    ):
        kept[channel][meter] |= slots
    if not kept:
        return []
    earlier: dict[tuple[int, str], int] = defaultdict(int)  # what the cloud has a revision of
    query = f"SELECT channel, meter, folded | released FROM blocks WHERE {where}"
    for channel, meter, slots in store.db.execute(query, place):
        earlier[channel, meter] |= slots
    return [
        Tally(
            cohort,
            channel,
            page,
            _by_slot([slots & ~earlier[channel, meter] for meter, slots in meters.items()]),
            _by_slot([slots & earlier[channel, meter] for meter, slots in meters.items()]),
        )
        for channel, meters in kept.items()
    ]


def _by_slot(sets: list[int]) -> list[int]:
    counts: list[int] = to_flags(sets).sum(axis=0).tolist()
    return counts
