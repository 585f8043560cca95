"""Reads files of meter readings into exact integers by meter, channel and slot.

`containers` turn bytes into cells, `formats` turn cells into a `Batch` of timed values, and
`merge` fills slots from the batches, whatever their format.
"""

from hushmeter.tables.hints import Hints
from hushmeter.tables.model import Column, Household, Series, Summary, Table
from hushmeter.tables.readings import read_tables
from hushmeter.tables.series import read_series

__all__ = [
    "Column",
    "Hints",
    "Household",
    "Series",
    "Summary",
    "Table",
    "read_series",
    "read_tables",
]
