"""The analyst's way in from Python."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from hushmeter.models import Expressions
from hushmeter.models.fit import Regression
from hushmeter.openings.session import DeliveringSession
from hushmeter.result import Result
from hushmeter.session import Epsilon as Epsilon
from hushmeter.session import Evaluator as Evaluator
from hushmeter_core.errors import InputError
from hushmeter_core.multikey.petitions import DEFAULT_WAIT_SECONDS

if TYPE_CHECKING:
    from hushmeter.sql.engine import Query


class Connection(DeliveringSession):
    """Made by `connect`. Use it from one thread at a time.

    Under differential privacy a call spends its `epsilon`, by default the policy's.
    """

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
        evaluator: Evaluator = "auto",
        consent: bool = False,
        wait: float = DEFAULT_WAIT_SECONDS,
        reason: str = "",
    ) -> Result:
        """Answer one SELECT over `readings` and `totals`, or raise a `HushmeterError`.

        Products go to the lattice evaluator where they need it or it is faster, unless
        `evaluator` is "joye-libert" or "lattice".

        With `consent`, on the multi-key engine, each meter that the answer covers is shown the
        question and your `reason`, and must approve within `wait` seconds.
        """
        if consent and evaluator != "auto":
            raise InputError("consent is for the multi-key engine, which has one evaluator")
        if consent:
            with self._sender("analyst", consent, wait, reason, epsilon) as sender:
                return sender.disclose(sql)
        with self._open_query(epsilon, evaluator) as query:
            return query.run(sql)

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

    def _open_query(
        self, epsilon: Epsilon, evaluator: Evaluator = "auto"
    ) -> "AbstractContextManager[Query]":
        from hushmeter.sql.engine import open_query

        return open_query(self._open_analyst(), self._open_databases(), epsilon, evaluator)


def connect(home: str | os.PathLike[str] | None = None, *, cloud: str | None = None) -> Connection:
    """Connect as the analyst of the deployment in `home` (by default `HUSHMETER_HOME`).

    Without a `cloud` URL this uses the home's running cloud, or else starts one in this process.
    """
    return Connection(home, cloud)
