"""One reading of the demo, as each party sees it."""

from collections.abc import Sequence

from rich.table import Table

from hushmeter.embedded.home import Home
from hushmeter.tables import Household
from hushmeter_cloud.folder import Cloud
from hushmeter_core.blocks import Block
from hushmeter_core.channels import Channel
from hushmeter_core.frames import Kind
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_gateway.desk import enrol_meters
from hushmeter_gateway.store import Store
from hushmeter_gateway.vitals import listing

_READINGS = (Kind.FULL_READING, Kind.KEYED_READING)


def one_reading(
    home: Home, household: Household, channel: Channel, traffic: Sequence[tuple[str, bytes]]
) -> Table:
    column = household.columns[channel.name]
    slot, value = int(column.slots[0]), int(column.values[0])
    with Store(home.gateway) as gateway:
        link = enrol_meters(gateway, {household.meter: None}, [])[household.meter]
        products = list(listing(gateway, "products"))
    cloud = Cloud(home.cloud)
    sent = (frame for topic, frame in traffic if topic == link.topic("up"))
    frame = next(frame for frame in sent if link.open(frame)[0] in _READINGS)
    with cloud.open_store() as store:
        pages, cohort = range(slot // PAGE_SLOTS, slot // PAGE_SLOTS + 1), str(household.cohort)
        (block,) = store.blocks(cohort, channel.id, pages, {household.meter}, with_beta=True)
    stored, when = block.only(1 << slot % PAGE_SLOTS), cloud.deployment.time_of(slot)
    views = Table(box=None, show_header=False)
    views.add_row(
        "meter", f"{household.meter}, {when:%Y-%m-%d %H:%M} UTC: {channel.unscaled(value)} kWh"
    )
    views.add_row(
        "broker", f"{link.topic('up')}\n{frame[:24].hex()}... ({len(frame)} sealed bytes)"
    )
    label = f"label (seed {stored.seed.hex()}, {channel.name}, revision 0, slot {slot})"
    if products:
        views.add_row("cloud", f"{label}\n{_keyed(stored, products[-1]['keys'])}")
        views.add_row("helper", "nothing until a query, and then only values plus random blinds")
    else:
        views.add_row("cloud", f"{label}\na    = {stored.a.hex()}\nbeta = {_start(stored.beta)}")
    return views


def _keyed(stored: Block, keys: int) -> str:
    width = len(stored.beta) // 3
    h, a, b = (_start(stored.beta[at : at + width]) for at in range(0, 3 * width, width))
    whose = f"under h, the product of {keys} keys: the homes' and the gateway's"
    return f"{whose}\nh = {h}\nA = {a}\nB = {b}"


def _start(number: bytes) -> str:
    return f"{number[:16].hex()}... ({len(number)} bytes)"
