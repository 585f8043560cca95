"""Exact statistics from smart meters, while no single party sees a household's load curve.

    with hushmeter.connect("home") as connection:
        print(connection.query("SELECT cohort, sum(kwh) FROM readings GROUP BY cohort").rows)

The names in `__all__` are public. docs/commands.md lists the other public modules.
"""

from hushmeter.connection import Connection, connect
from hushmeter.models.fit import Regression
from hushmeter.openings.result_file import ResultFile
from hushmeter.result import Cost, Result, Withholding
from hushmeter_core.errors import HushmeterError
from hushmeter_core.multikey.petitions import NoConsentError

__all__ = [
    "Connection",
    "Cost",
    "HushmeterError",
    "NoConsentError",
    "Regression",
    "Result",
    "ResultFile",
    "Withholding",
    "connect",
]
