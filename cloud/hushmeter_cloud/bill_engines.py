"""What differs between the engines in a bill: how its sums are worked out, and how they leave."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from hushmeter_cloud.bill_inputs import Ciphertexts, Tariff
from hushmeter_cloud.bill_multikey import MultikeyBills
from hushmeter_cloud.bill_sums import bill_sums, rerandomised
from hushmeter_core.billing import BillRequest, BillSums
from hushmeter_core.channels import Channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.multikey.tasks import HelperLink

OpenHelper = Callable[[], AbstractContextManager[HelperLink]]


class BillEngine(Protocol):
    def needs_betas(self, tariff: Tariff) -> bool: ...

    def work_out(
        self, channel: Channel, inputs: Sequence[tuple[Ciphertexts, Tariff]]
    ) -> list[BillSums]:
        """As they are stored."""

    def hand_out(
        self, fresh: Mapping[str, BillSums], stored: Mapping[str, BillSums]
    ) -> dict[str, BillSums]:
        """All of them, by meter, as they leave."""


def bill_engine(
    deployment: Deployment, request: BillRequest, open_helper: OpenHelper
) -> BillEngine:
    if deployment.engine == "multikey":
        return MultikeyBills(deployment.parameters, request.recipient, open_helper)
    return _LabheBills(deployment.labhe_keys)


@dataclass(frozen=True)
class _LabheBills:
    keys: Sequence[PublicKey]

    def needs_betas(self, tariff: Tariff) -> bool:
        return tariff.series.secret

    def work_out(
        self, channel: Channel, inputs: Sequence[tuple[Ciphertexts, Tariff]]
    ) -> list[BillSums]:
        return bill_sums(self.keys, inputs)

    def hand_out(
        self, fresh: Mapping[str, BillSums], stored: Mapping[str, BillSums]
    ) -> dict[str, BillSums]:
        return {**fresh, **{meter: rerandomised(self.keys, s) for meter, s in stored.items()}}
