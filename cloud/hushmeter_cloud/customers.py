"""Which meters a billing request means, and the operator's moving them to a tariff."""

import json

from hushmeter_cloud.bill_records import assign_tariff, assigned_tariff
from hushmeter_cloud.series import require_series
from hushmeter_cloud.store import Store
from hushmeter_core.billing import Assignment, AssignmentReceipt, Customers
from hushmeter_core.errors import InputError


def require_known(store: Store, customers: Customers) -> None:
    for column, names in (("meter", customers.meters), ("cohort", customers.cohorts)):
        for name in names:
            if not store.db.execute(f"SELECT 1 FROM seeds WHERE {column} = ?", (name,)).fetchone():
                raise InputError(
                    f"the cloud knows no {column} {name}: `hushmeter gateway query {column}s` "
                    "lists them"
                )


def select(store: Store, customers: Customers, after: str = "", limit: int = -1) -> dict[str, str]:
    """Each meter's cohort, in the order of the meters' names."""
    everyone = not customers.meters and not customers.cohorts
    return dict(
        store.db.execute(
            """SELECT meter, max(cohort) FROM seeds INDEXED BY seeds_by_meter
               WHERE meter > ? AND (? OR meter IN (SELECT value FROM json_each(?))
                                      OR cohort IN (SELECT value FROM json_each(?)))
               GROUP BY meter ORDER BY meter LIMIT ?""",
            (after, everyone, json.dumps(customers.meters), json.dumps(customers.cohorts), limit),
        )
    )


def assign(store: Store, assignment: Assignment) -> AssignmentReceipt:
    """An issued bill keeps its tariff, so no period is ever priced twice."""
    with store.transaction(write=True):
        tariff = require_series(store, assignment.tariff).name
        require_known(store, assignment.customers)
        meters, moved = select(store, assignment.customers), 0
        for meter in meters:
            moved += assigned_tariff(store, meter) not in (None, tariff)
            assign_tariff(store, meter, tariff)
    return AssignmentReceipt(len(meters), moved)
