"""What the importer asks the gateway about corrections."""

from collections.abc import Sequence

from hushmeter_core.channels import PRODUCT_BASE
from hushmeter_core.errors import InputError
from hushmeter_core.pages import first_slot, split_into_pages, union
from hushmeter_core.runs import Integers
from hushmeter_gateway.multikey.chain_records import chained_slots
from hushmeter_gateway.retention import KEEP_SECONDS
from hushmeter_gateway.shelf import shelved
from hushmeter_gateway.store import Store


def check_correctable(
    store: Store, meter: str, channel: int, revision: int, slots: Integers
) -> None:
    """A correction must take the old ciphertext out of its fold, here or at the cloud."""
    for page, corrected, _ in split_into_pages(slots):
        require_unchained(store, meter, channel, page, corrected)
        where = "meter = ? AND page = ? AND channel = ?"
        entries = list(shelved(store, where, (meter, page, channel)))
        earlier = (entry.item for entry in entries if entry.item.revision == revision - 1)
        unknown = corrected & ~union(item.present for item in earlier)
        if lost := unknown | corrected & union(entry.irreplaceable for entry in entries):
            when = store.deployment.time_of(first_slot(page, lost)).isoformat()
            cause = (
                "the gateway's store lacks its newest value, and so is older than the cloud's"
                if unknown
                else "the cloud has only a total of it, and the gateway's copy is damaged or "
                f"was dropped after {KEEP_SECONDS // 86_400} days"
            )
            raise InputError(
                f"the reading of meter {meter} at {when} cannot be corrected: {cause}. Nothing "
                "was stored: leave out such rows, or import into a new deployment"
            )


def require_unchained(store: Store, meter: str, channel: int, page: int, slots: int) -> None:
    if chained := slots & chained_slots(store, meter, channel, page):
        when = store.deployment.time_of(first_slot(page, chained)).isoformat()
        raise InputError(
            f"the reading of meter {meter} at {when} cannot be corrected: it came in a chain, and "
            "nobody has it apart from the chain's sum. Leave out such rows"
        )


def waiting_corrections(store: Store, meters: Sequence[str]) -> int:
    """How many of these meters' corrections wait for a batch."""
    query = """SELECT new.unfolded & old.folded FROM blocks new JOIN blocks old
               USING (meter, page, channel)
               WHERE meter = ? AND channel < ? AND new.revision > old.revision"""
    return sum(
        slots.bit_count()
        for meter in meters
        for (slots,) in store.db.execute(query, (meter, PRODUCT_BASE))
    )
