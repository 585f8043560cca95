"""Picks the reception for a deployment's engine."""

from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.multikey.reception import KeyedReception
from hushmeter_gateway.reception import Clock, Reception
from hushmeter_gateway.store import Store


def reception_for(store: Store, credentials: Credentials, clock: Clock | None = None) -> Reception:
    kind = KeyedReception if store.deployment.engine == "multikey" else Reception
    return kind(store, credentials, clock)
