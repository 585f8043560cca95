"""Puts a report's figures and charts on one page."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hushmeter.connection import Connection
from hushmeter.export.text import counted
from hushmeter.report import charts, wording
from hushmeter.report.figures import Figures, work_out
from hushmeter.report.survey import Scope, Survey, take_survey

_ENERGY_CHANNELS = {"kwh": "Electricity use", "kwh_export": "Electricity export"}


def build_report(connection: Connection, scope: Scope, title: str | None) -> tuple[str, Survey]:
    survey = take_survey(connection, scope)
    figures = work_out(survey, scope)
    energy = scope.channel in _ENERGY_CHANNELS
    context = {
        "title": title or _ENERGY_CHANNELS.get(scope.channel, scope.channel),
        "scope": scope,
        "survey": survey,
        "figures": figures,
        "energy": energy,
        "unit": "kWh" if energy else scope.channel,
        "slot": f"{wording.length(scope.interval)} slot",
    }
    if figures:
        context |= _charts(figures, survey)
        context["period"] = wording.period(figures.start, figures.end)
    return _templates(scope).get_template("page.html").render(context), survey


def _charts(figures: Figures, survey: Survey) -> dict[str, Any]:
    spread = survey.spread or None
    return {
        "spread_readings": sum(row[1] for row in spread or []),
        "spread_by_minute": {row[0]: row[2:] for row in spread or []},
        "load_curve": charts.load_curve(figures),
        "spread_curve": charts.spread_curve(spread) if spread else None,
        "heat_map": charts.heat_map(figures),
        "cohort_curves": charts.cohort_curves(figures),
        "duration_curve": charts.duration_curve(figures),
        "daily_gaps": charts.daily_gaps(figures),
    }


def _templates(scope: Scope) -> Environment:
    def moment(start: int) -> str:
        return wording.moment(datetime.fromtimestamp(start, scope.zone))

    def kilowatts(energy: Decimal) -> str:
        return wording.rounded(float(energy) * 3600 / scope.interval)

    templates = Environment(
        loader=PackageLoader("hushmeter.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        clock=wording.clock,
        counted=counted,
        day=wording.day,
        exact=wording.exact,
        kilowatts=kilowatts,
        moment=moment,
        percent=wording.percent,
        rounded=wording.rounded,
    )
    return templates
