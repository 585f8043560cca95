"""A list of meters to enrol: the columns meter and cohort (optional). Others are ignored."""

from pathlib import Path

from hushmeter.tables.header_row import meter_list_header, read_sheet
from hushmeter.tables.headers import key_role
from hushmeter.tables.hints import Hints
from hushmeter.tables.names import read_names
from hushmeter.tables.problems import quoted
from hushmeter.tables.sheet import Sheet, TextColumn


def read_meter_list(path: Path) -> dict[str, str | None]:
    sheet = read_sheet(path, Hints(), meter_list_header)
    (meter_column,), cohort_columns = _columns(sheet, "meter"), _columns(sheet, "cohort")
    meters = _names("meter", meter_column)
    cohorts = _names("cohort", cohort_columns[0]) if cohort_columns else [""] * len(meters)
    found: dict[str, str | None] = {}
    for row, (meter, cohort) in enumerate(zip(meters, cohorts, strict=True)):
        if not meter:
            raise meter_column.row_problem(row, "the row names no meter. Fill it in or remove it.")
        if cohort and found.get(meter) not in (None, cohort):
            raise meter_column.row_problem(
                row, f"meter {quoted(meter)} has a second cohort. Keep one of its rows."
            )
        found[meter] = cohort or found.get(meter)
    return found


def _columns(sheet: Sheet, role: str) -> list[TextColumn]:
    columns = [column for column in sheet.columns if key_role(column.header) == role]
    if len(columns) > 1:
        raise sheet.header_problem(f"two columns name the {role}. Keep one.")
    return columns


def _names(kind: str, column: TextColumn) -> list[str]:
    names = read_names(kind, column)
    return [names.names[code] for code in names.codes.tolist()]
