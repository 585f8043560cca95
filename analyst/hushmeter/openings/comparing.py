"""A comparison with the neighbours: asked by the analyst, and read by each home."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hushmeter.analyst import Analyst
from hushmeter.answers import Answer
from hushmeter.openings.result_file import ComparisonRecord, ResultFile
from hushmeter.result import Result, Withholding
from hushmeter.sql.withheld import withholdings
from hushmeter.sql.workspace import column_type
from hushmeter_core.catalogue import Catalogue
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.comparison import ComparisonRequest, Standings
from hushmeter_core.multikey.packing import unpack
from hushmeter_core.names import checked_name
from hushmeter_core.permits import allowing_command


def ask_comparison(analyst: Analyst, request: ComparisonRequest) -> ResultFile:
    _ = analyst.deployment.parameters  # refuses the other engine
    checked_name("cohort", request.cohort)
    checked_name("channel", request.channel)
    return ResultFile(analyst.deployment, ComparisonRecord(analyst.cloud.compare(request)))


def own_row(
    deployment: Deployment, standings: Standings, meter: str, packs: Sequence[int]
) -> Result:
    """Rank 1 has the smallest total, and equal totals share a rank."""
    if meter not in standings.readings:
        raise FormatError(f"the result file lacks the readings of {meter}: ask for it again")
    own, total, *below = unpack(deployment.parameters.group, packs, standings.bounds)
    request, channel, homes = standings.request, standings.channel, len(standings.readings)
    columns: dict[str, tuple[str, object]] = {
        "meter": ("VARCHAR", meter),
        "cohort": ("VARCHAR", request.cohort),
        "first_day": ("DATE", request.first_day),
        "last_day": ("DATE", request.last_day),
        "readings": ("BIGINT", standings.readings[meter]),
        "total": (column_type("totals", channel.decimals), channel.unscaled(own)),
        "mean": ("DOUBLE", total / (homes * 10**channel.decimals)),
        "homes": ("BIGINT", homes),
        "rank": ("BIGINT", below[0] + 1 if below else None),
    }
    types, values = zip(*columns.values(), strict=True)
    withheld, zone = _withheld(standings), deployment.zone.key
    return Result(list(columns), [values], withheld, types=list(types), zone=zone)


def notes_on(file: ResultFile) -> Iterator[str]:
    """What the analyst should know of a comparison that it cannot read."""
    if isinstance(file.record, ComparisonRecord):
        standings = file.record.standings
        yield from map(str, _withheld(standings))
        for meter, why in standings.keyless.items():
            yield f"Meter {meter} is {why}, so it counts and gets no row."
        if not standings.ranked and standings.request.rank is None:
            command = allowing_command([f"rank({standings.channel.name})"])
            yield f"It has no ranks. The cloud's operator can allow them with `{command}`."


def _withheld(standings: Standings) -> list[Withholding]:
    answer, channel = Answer(), standings.channel
    for each in standings.withheld:
        answer.withheld[each.channel, each.reason] = Counter(
            {standings.request.cohort: each.readings}
        )
    catalogue = Catalogue(0, "", standings.min_cohort, [channel], [])
    return withholdings(answer, catalogue, 1, [channel.id])
