"""What is asked of running multi-key meters, beside their readings."""

from collections.abc import Mapping

from hushmeter.embedded.consoles import Consoles
from hushmeter_core.errors import InconsistentError
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.multikey.products import Products
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.store import Store


def set_consent(consoles: Consoles, settings: Mapping[str, str], *, lines: bool) -> None:
    """A meter that takes telegrams, and not `lines`, knows a command by its question mark."""
    command = "consent" if lines else "?consent"
    consoles.exchange(
        {m: f"{command} {word}\n".encode() for m, word in settings.items()}, "consent"
    )


def adopt_products(store: Store, consoles: Consoles, page: int) -> None:
    """All have enrolled, so their products are published at once. Wait until each has checked."""
    products, registry = Products(store, Credentials(store.folder, store.key_id)), Registry(store)
    cohorts = {name: registry.require(name).placement.at(page) for name in consoles.names}
    with store.transaction():
        versions = {
            cohort: products.publish(cohort, products.candidates(cohort, page).seeds).version
            for cohort in sorted(set(cohorts.values()))
        }
    for name, cohort in cohorts.items():
        while not _has_adopted(name, consoles.latest.get((name, "key"), []), versions[cohort]):
            consoles.wait_for("key", [name])


def _has_adopted(name: str, said: list[str], version: int) -> bool:
    match said:
        case ["refused", number, cause] if int(number) >= version:
            raise InconsistentError(
                f"meter {name} refused its cohort's product key ({cause}): `hushmeter check` "
                "says whether the gateway's store is damaged"
            )
        case [number]:
            return int(number) >= version
    return False
