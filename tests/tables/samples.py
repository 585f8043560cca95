"""A small file of each operator's format, with the readings that it holds."""

from tables.files import FIRST, csv_of, from_slot, slot

EAN = "541400000000000017"
FLUVIUS_NL = (
    "Van (datum);Van (tijdstip);Tot (datum);Tot (tijdstip);EAN-code;Meter;Metertype;Register;"
    "Volume;Eenheid;Validatiestatus"
)
FLUVIUS_EN = (
    "From (date);From (time);Until (date);Until (time);EAN code;Meter;Meter type;Register;"
    "Volume;Unit;Validation status"
)


def fluvius(*rows, header=FLUVIUS_NL, day="31-10-2021", unit="kWh"):
    """Each row is from, until, register, volume and status."""
    cells = [
        (
            day,
            f"{start}:00",
            day,
            f"{end}:00",
            f'="{EAN}"',
            "1XYZ01",
            "Digitaal",
            name,
            value,
            unit,
            s,
        )
        for start, end, name, value, s in rows
    ]
    return csv_of([[header], *cells], ";")


# Fluvius sorts by the clock, so the two passes of the repeated hour alternate.
_QUARTERS = [
    *[("01:30", "01:45", 1), ("01:45", "02:00", 2)],
    *[("02:00", "02:15", 10), ("02:00", "02:15", 100), ("02:15", "02:30", 20)],
    *[("02:15", "02:30", 200), ("02:30", "02:45", 30), ("02:30", "02:45", 300)],
    *[("02:45", "02:00", 40), ("02:45", "03:00", 400)],
]
FLUVIUS = fluvius(
    *(
        (start, end, register, f"0,{value:03}", "Uitgelezen")
        for start, end, watt_hours in _QUARTERS
        for register, value in (("Afname Nacht", watt_hours), ("Injectie Nacht", 1))
    )
)
FLUVIUS_READINGS = {
    (EAN, None, "kwh"): from_slot(slot("2021-10-30T23:30Z"), [3, 30, 70, 300, 700]),
    (EAN, None, "kwh_export"): from_slot(slot("2021-10-30T23:30Z"), [2] * 5),
}

NEM12_FIRST = slot("2013-03-13T00:00+10:00")


def nem12_stream(suffix, unit, minutes, *days, nmi="QB00000001"):
    """Each day is its date, the value of every interval, and its quality."""
    return [
        (200, nmi, "E1E2B1", 1, suffix, "N1", "M77", unit, minutes, ""),
        *((300, day, *[value] * (1440 // minutes), flag, "", "", "") for day, value, flag in days),
    ]


def nem12(*rows):
    return csv_of([(100, "NEM12", 201303150900, "MDP", "RETAIL"), *rows, (900,)])


NEM12 = nem12(
    *nem12_stream("E1", "kWh", 30, (20130313, "1.125", "A")),
    *nem12_stream("E2", "WH", 15, (20130313, "10", "S14")),
    *nem12_stream("B1", "kWh", 5, (20130313, ".5", "A")),
    *nem12_stream("Q1", "VArh", 30, (20130313, "7", "A"), nmi="QB00000002"),
)
NEM12_READINGS = {
    ("QB00000001", None, "kwh"): from_slot(NEM12_FIRST, [1145] * 48),
    ("QB00000001", None, "kwh_export"): from_slot(NEM12_FIRST, [3000] * 48),
    ("QB00000002", None, "kvarh"): from_slot(NEM12_FIRST, [7] * 48),
}


def _entry(name, content, **links):
    tags = "".join(f'<link rel="{rel}" href="/espi/{href}"/>' for rel, href in links.items())
    return f"<entry><id>urn:uuid:{name}</id>{tags}<content>{content}</content></entry>\n"


def espi_point(name):
    return _entry(name, "<e:UsagePoint/>", self=f"UsagePoint/{name}")


def espi_readings(point, number, values, seconds=1800, **about):
    about = {"uom": 72, "flowDirection": 1, "accumulationBehaviour": 4} | about
    fields = "".join(f"<e:{name}>{value}</e:{name}>" for name, value in about.items())
    own, kind = f"UsagePoint/{point}/MeterReading/{number}", f"ReadingType/{number}"
    block = "".join(
        f"<e:IntervalReading><e:cost>9</e:cost><e:timePeriod><e:duration>{seconds}</e:duration>"
        f"<e:start>{FIRST * 1800 + index * seconds}</e:start></e:timePeriod>"
        f"<e:value>{value}</e:value></e:IntervalReading>\n"
        for index, value in enumerate(values)
    )
    return (
        _entry(
            f"b{number}", f"<e:IntervalBlock>{block}</e:IntervalBlock>", up=f"{own}/IntervalBlock"
        )
        + _entry(f"m{number}", "<e:MeterReading/>", self=own, related=kind)
        + _entry(f"t{number}", f"<e:ReadingType>{fields}</e:ReadingType>", self=kind)
    )


def feed(*entries):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:e="http://naesb.org/espi">\n'
        f"<title>Énergie</title>{''.join(entries)}</feed>\n"
    )


GREEN_BUTTON = feed(
    espi_readings("p1", 1, [100, 200, 300, 400], 900),
    espi_readings("p1", 2, [5000], flowDirection=19, powerOfTenMultiplier=-3),
    espi_readings("p2", 3, [2], powerOfTenMultiplier=3),
    espi_point("p2"),
    espi_point("p1"),
)
GREEN_BUTTON_READINGS = {
    ("p1", None, "kwh"): from_slot(FIRST, [300, 700]),
    ("p1", None, "kwh_export"): [(FIRST, 5)],
    ("p2", None, "kwh"): [(FIRST, 2000)],
}

_HALVES = [f"{n // 2:02}:{n % 2 * 30:02}" for n in range(48)]
DAY_ROWS = csv_of(
    [("meter", "date", *_HALVES), ("m", "2013-03-13", *(f"1.{n:03}" for n in range(48)))]
)
DAY_ROWS_READINGS = {("m", None, "kwh"): from_slot(FIRST, range(1000, 1048))}

SAMPLES = {
    "fluvius": (FLUVIUS, FLUVIUS_READINGS),
    "nem12": (NEM12, NEM12_READINGS),
    "day rows": (DAY_ROWS, DAY_ROWS_READINGS),
    "green button": (GREEN_BUTTON, GREEN_BUTTON_READINGS),
}
