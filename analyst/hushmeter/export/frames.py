"""A result as Arrow, Parquet or pandas, typed as DuckDB would type it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from hushmeter.export.text import as_text
from hushmeter.result import Result
from hushmeter_core.errors import RangeError, UnavailableError

if TYPE_CHECKING:
    import pandas

# DuckDB's other types, such as UUID and BIT, become text.
_PLAIN_TYPES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "hugeint": pa.decimal128(38, 0),
    "utinyint": pa.uint8(),
    "usmallint": pa.uint16(),
    "uinteger": pa.uint32(),
    "ubigint": pa.uint64(),
    "uhugeint": pa.decimal128(38, 0),
    "float": pa.float32(),
    "double": pa.float64(),
    "blob": pa.binary(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamp_s": pa.timestamp("s"),
    "timestamp_ms": pa.timestamp("ms"),
    "timestamp_ns": pa.timestamp("ns"),
    "interval": pa.duration("us"),
}


def arrow_table(result: Result) -> pa.Table:
    arrays, zone = [], _zone(result)
    with duckdb.connect() as db:
        for index, name in enumerate(result.columns):
            values = [row[index] for row in result.rows]
            if not result.types:
                arrays.append(_inferred(values))
                continue
            kind = _arrow_type(db.sqltype(result.types[index]), zone)
            try:
                arrays.append(pa.array([_storable(value, kind) for value in values], kind))
            except (pa.ArrowException, OverflowError) as error:
                raise RangeError(
                    f"column {name} does not fit Arrow's {kind} ({error}): cast it in the query"
                ) from None
    return pa.table(arrays, names=result.unique_columns())


def data_frame(result: Result) -> "pandas.DataFrame":
    if find_spec("pandas") is None:
        raise UnavailableError("df() needs pandas: run `pip install pandas`, or use arrow()")
    table = arrow_table(result)
    with duckdb.connect() as db:
        db.execute("SET TimeZone = ?", [_zone(result)])
        # Numbered, since DuckDB would rename columns that differ only in case.
        frame = db.from_arrow(
            table.rename_columns([f"c{n}" for n in range(table.num_columns)])
        ).df()
    return frame.set_axis(table.column_names, axis="columns")


def parquet_bytes(result: Result) -> bytes:
    from pyarrow import parquet

    sink = pa.BufferOutputStream()
    parquet.write_table(arrow_table(result), sink)
    return bytes(sink.getvalue())


def _zone(result: Result) -> str:
    zones = (v.tzinfo for row in result.rows for v in row if isinstance(v, datetime))
    names = (getattr(zone, "key", None) or getattr(zone, "zone", None) for zone in zones)
    return result.zone or next(filter(None, names), "UTC")


def _arrow_type(kind: DuckDBPyType, zone: str) -> pa.DataType:
    if kind.id == "timestamp with time zone":
        return pa.timestamp("us", zone)
    if kind.id not in ("decimal", "list", "array", "map", "struct"):
        return _PLAIN_TYPES.get(kind.id, pa.string())
    parts: dict[str, Any] = dict(kind.children)
    if kind.id == "decimal":
        return pa.decimal128(parts["precision"], parts["scale"])
    if kind.id == "map":
        return pa.map_(_arrow_type(parts["key"], zone), _arrow_type(parts["value"], zone))
    if kind.id == "struct":
        return pa.struct({name: _arrow_type(part, zone) for name, part in parts.items()})
    return pa.list_(_arrow_type(parts["child"], zone))


def _storable(value: Any, kind: pa.DataType) -> Any:
    if value is None:
        return None
    if isinstance(kind, pa.ListType):
        return [_storable(item, kind.value_type) for item in value]
    if isinstance(kind, pa.StructType):
        return {field.name: _storable(value[field.name], field.type) for field in kind}
    return as_text(value) if pa.types.is_string(kind) else value


def _inferred(values: Sequence[Any]) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(values)
        # The same width whatever the values, so that files of different months can be joined.
        decimal = pa.types.is_decimal128(array.type)
        return array.cast(pa.decimal128(38, array.type.scale)) if decimal else array
    return pa.array([_storable(value, pa.string()) for value in values], pa.string())
