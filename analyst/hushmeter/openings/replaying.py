"""Runs a delivered query at its reader's, over the recorded answers."""

from contextlib import closing

from hushmeter.openings.result_file import QueryRecord
from hushmeter.openings.stand_ins import OpenPacks, Replay, StandIn
from hushmeter.result import Result
from hushmeter.sql.databases import Databases
from hushmeter.sql.engine import open_query
from hushmeter_core.deployment import Deployment


def replay(deployment: Deployment, record: QueryRecord, opens: OpenPacks) -> Result:
    reader = StandIn(deployment, Replay(record), record.opening, opens)
    with (
        closing(Databases(deployment.zone.key)) as databases,
        open_query(reader, databases, record.epsilon) as query,
    ):
        query.workspace.clock = dict(record.clock)
        return query.run(record.sql)
