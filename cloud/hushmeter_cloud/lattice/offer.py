"""Whether this cloud takes lattice plans and uploads."""

from hushmeter_cloud.policy import Policy
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import PolicyError, UnavailableError
from hushmeter_core.lattice import library
from hushmeter_core.lattice.wire import Offer


def offer_of(deployment: Deployment, policy: Policy) -> Offer:
    missing = ""
    if deployment.engine != "labhe":
        missing = "the multi-key engine has no lattice evaluator: ask without it"
    elif not library.is_installed():
        missing = (
            "the cloud's lattice evaluator needs Microsoft SEAL: have its operator "
            f"{library.INSTALL}, and restart it"
        )
    return Offer(missing, policy.against_lattice())


def require_offer(deployment: Deployment, policy: Policy) -> None:
    offer = offer_of(deployment, policy)
    if offer.forbidden:
        raise PolicyError(offer.forbidden)
    if offer.missing:
        raise UnavailableError(offer.missing)
