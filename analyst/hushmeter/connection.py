"""The analyst's way in from Python."""

import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self

from hushmeter.models import Expressions
from hushmeter.models.fit import Regression
from hushmeter.result import Result
from hushmeter_core.errors import InputError
from hushmeter_core.multikey.petitions import DEFAULT_WAIT_SECONDS

if TYPE_CHECKING:
    from hushmeter.analyst import Analyst
    from hushmeter.openings.result_file import ResultFile
    from hushmeter.openings.sending import Sender
    from hushmeter.sql.databases import Databases
    from hushmeter.sql.engine import Query

Epsilon = float | Decimal | None


class Connection:
    """Made by `connect`. Use it from one thread at a time.

    Under differential privacy a call spends its `epsilon`, by default the policy's.
    """

    def __init__(self, home: str | os.PathLike[str] | None, cloud: str | None) -> None:
        # Imported here, so that `hushmeter gateway` and `hushmeter cloud` never load decryption.
        from hushmeter.analyst import Analyst
        from hushmeter.embedded.home import Home

        self._home = Home.find(home)
        with ExitStack() as stack:
            self._url = cloud or stack.enter_context(self._home.cloud_url())
            self._analyst = stack.enter_context(Analyst(self._home.analyst, self._url))
            self._resources = stack.pop_all()
        self._close = weakref.finalize(self, self._resources.close)
        self._databases: Databases | None = None

    def budget(self) -> Decimal | None:
        """What is left of the privacy budget, or None if answers are exact."""
        from hushmeter_core.privacy import as_epsilon

        budget = self._open_analyst().cloud.catalogue().budget
        return as_epsilon(budget.left) if budget else None

    def query(
        self,
        sql: str,
        *,
        epsilon: Epsilon = None,
        consent: bool = False,
        wait: float = DEFAULT_WAIT_SECONDS,
        reason: str = "",
    ) -> Result:
        """Answer one SELECT over `readings` and `totals`, or raise a `HushmeterError`.

        With `consent`, on the multi-key engine, each meter that the answer covers is shown the
        question and your `reason`, and must approve within `wait` seconds.
        """
        if consent:
            with self._sender("analyst", consent, wait, reason, epsilon) as sender:
                return sender.disclose(sql)
        with self._open_query(epsilon) as query:
            return query.run(sql)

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

    def bill(
        self,
        period: str,
        tariff: str | None = None,
        *,
        meters: str | Iterable[str] | None = None,
        cohorts: str | Iterable[str] | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Bill a month, such as "2013-03", or a period that the operator defined: a row a meter.

        `tariff` is assigned to meters that have none. Under the standard policy a bill is issued
        once and for good; `dry_run` shows who would get one. A meter that cannot be billed has no
        kwh and no amount, and `withheld` says why.
        """
        from hushmeter.billing.run import bill_request, run_bills

        request = bill_request(period, tariff, meters, cohorts, dry_run=dry_run)
        return run_bills(self._open_analyst(), request)

    def covariance(
        self,
        variables: Expressions = (),
        *,
        table: str = "readings",
        where: str | None = None,
        epsilon: Epsilon = None,
    ) -> Result:
        """The sample covariance matrix of channels, series or expressions, or of all channels."""
        from hushmeter.models.matrices import matrix

        with self._open_query(epsilon) as query:
            return matrix(query, "covar_samp", variables, table, where)

    def correlation(
        self,
        variables: Expressions = (),
        *,
        table: str = "readings",
        where: str | None = None,
        epsilon: Epsilon = None,
    ) -> Result:
        """Like `covariance`, with Pearson's coefficient."""
        from hushmeter.models.matrices import matrix

        with self._open_query(epsilon) as query:
            return matrix(query, "corr", variables, table, where)

    def regression(
        self,
        target: str,
        predictors: Expressions = (),
        *,
        categories: Expressions = (),
        table: str = "readings",
        where: str | None = None,
        epsilon: Epsilon = None,
    ) -> Regression:
        """Fit by least squares. Each of `categories` has a coefficient for each of its values."""
        from hushmeter.models.regression import fit

        with self._open_query(epsilon) as query:
            return fit(query, target, predictors, categories, table, where)

    def logistic_scores(
        self,
        coefficients: Mapping[Any, float],
        *,
        intercept: float = 0,
        feature: str = "hour(ts)",
        channel: str = "kwh",
        by: str = "cohort",
        where: str | None = None,
        secret: bool = False,
        epsilon: Epsilon = None,
    ) -> Result:
        """Score each cohort or meter: a coefficient weighs the mean at one value of `feature`.

        If `secret`, the cloud applies the coefficients encrypted, and only scores are decrypted.
        """
        from hushmeter.models.logistic import Model, scores

        model = Model.checked(coefficients, intercept, feature, channel)
        with self._open_query(epsilon) as query:
            return scores(self._analyst, query, model, by, where, secret=secret)

    def _open_query(self, epsilon: Epsilon) -> "AbstractContextManager[Query]":
        from hushmeter.sql.engine import open_query

        return open_query(self._open_analyst(), self._open_databases(), epsilon)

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

    def _open_databases(self) -> "Databases":
        from hushmeter.sql.databases import Databases

        if self._databases is None:
            self._databases = Databases(self._analyst.deployment.zone.key)
            self._resources.callback(self._databases.close)
        return self._databases

    def _open_analyst(self) -> "Analyst":
        if not self._close.alive:
            raise InputError("the connection is closed: connect again")
        return self._analyst

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(home: str | os.PathLike[str] | None = None, *, cloud: str | None = None) -> Connection:
    """Connect as the analyst of the deployment in `home` (by default `HUSHMETER_HOME`).

    Without a `cloud` URL this uses the home's running cloud, or else starts one in this process.
    """
    return Connection(home, cloud)
