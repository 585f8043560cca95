"""P1 telegrams, as a Dutch meter would send them."""

from datetime import datetime
from zoneinfo import ZoneInfo

from hushmeter.p1.telegram import build_telegram
from support.homes import kwh

AMSTERDAM = ZoneInfo("Europe/Amsterdam")


def telegram(watt_hours, exported=None, *, time=None, equipment="4B38"):
    """The import is split over two tariff registers, the first of which stands still."""
    lines = [f"0-0:96.1.1({equipment})"]
    if time is not None:
        local = datetime.fromtimestamp(time, AMSTERDAM)
        lines.append(f"0-0:1.0.0({local:%y%m%d%H%M%S}{'S' if local.dst() else 'W'})")
    first = min(watt_hours, 1000)
    lines += [f"1-0:1.8.1({kwh(first):010}*kWh)", f"1-0:1.8.2({kwh(watt_hours - first):010}*kWh)"]
    if exported is not None:
        lines += [f"1-0:2.8.1({kwh(exported):010}*kWh)", "1-0:2.8.2(000000.000*kWh)"]
    return build_telegram([*lines, "0-1:24.2.1(130301000000W)(00012.345*m3)"])
