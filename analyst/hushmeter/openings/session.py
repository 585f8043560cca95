"""The calls of a connection whose results are for others to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import TYPE_CHECKING

from hushmeter.result import Result
from hushmeter.session import Epsilon, Session
from hushmeter_core.multikey.petitions import DEFAULT_WAIT_SECONDS

if TYPE_CHECKING:
    from hushmeter.openings.result_file import ResultFile
    from hushmeter.openings.sending import Sender


class DeliveringSession(Session):
    def deliver(
        self,
        sql: str,
        to: str,
        *,
        epsilon: Epsilon = None,
        consent: bool = False,
        wait: float = DEFAULT_WAIT_SECONDS,
        reason: str = "",
    ) -> "ResultFile":
        """On the multi-key engine, a result that only `to` can open: a recipient, or "homes".

        To the homes with `consent` is a joint opening: all of them learn it, or none.
        """
        with self._sender(to, consent, wait, reason, epsilon) as sender:
            return sender.seal(sql)

    def explain_delivery(
        self, sql: str, to: str, *, epsilon: Epsilon = None, consent: bool = False
    ) -> Result:
        """What EXPLAIN is to `query`. It asks no home."""
        with self._sender(to, consent, DEFAULT_WAIT_SECONDS, "", epsilon) as sender:
            return sender.explain(sql)

    def compare(
        self,
        cohort: str,
        first_day: date,
        last_day: date,
        *,
        channel: str = "kwh",
        rank: bool | None = None,
    ) -> "ResultFile":
        """On the multi-key engine, each home's total, the mean and its rank, for that home alone.

        By default there is a rank if the policy allows it.
        """
        from hushmeter.openings.comparing import ask_comparison
        from hushmeter_core.multikey.comparison import ComparisonRequest

        request = ComparisonRequest(cohort, channel, first_day, last_day, rank)
        return ask_comparison(self._open_analyst(), request)

    @contextmanager
    def _sender(
        self, to: str, consent: bool, wait: float, reason: str, epsilon: Epsilon
    ) -> Iterator["Sender"]:
        from hushmeter.embedded.openings import meters_on_call
        from hushmeter.openings.petitioning import Petitioner
        from hushmeter.openings.recipients import Recipients
        from hushmeter.openings.sending import Sender

        analyst = self._open_analyst()
        opening = Recipients(analyst.folder, analyst.deployment).opening(to, consent=consent)
        with meters_on_call(self._home, self._url) as wake:
            petitioner = Petitioner(analyst.cloud, opening, wait, reason, wake)
            yield Sender(analyst, self._open_databases(), petitioner, epsilon)
