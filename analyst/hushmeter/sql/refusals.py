"""What the planner cannot do with encrypted values, each with the nearest thing that it can."""

from sqlglot import exp

from hushmeter.sql.dialect import to_sql
from hushmeter_core.abilities import USE_MULTIKEY, Abilities
from hushmeter_core.errors import DegreeError, QueryError
from hushmeter_core.plan import MAX_DEGREE

TO_COMPARE = f". To compare readings, {USE_MULTIKEY}"


def require_degree(abilities: Abilities, degree: int) -> None:
    if degree <= abilities.degree:
        return
    if abilities.degree == MAX_DEGREE:
        raise DegreeError(f"the query needs degree {degree}, which is over {MAX_DEGREE}: lower it")
    raise DegreeError(
        f"the query multiplies {degree} encrypted values, and this engine stops at degree "
        f"{abilities.degree}. A variance or correlation doubles its argument's degree, and a "
        "secret series counts while a public one does not. Ask for less, or over totals; for a "
        f"higher degree, {USE_MULTIKEY}"
    )


def depends_on_a_reading(verb: str, node: exp.Expr, more: str = "") -> QueryError:
    return QueryError(
        f"cannot {verb} a reading or a secret value, as in {to_sql(node.unnest())}, since the "
        "cloud never sees one: use cohort, ts and public series, or put a condition on a sum in "
        f"HAVING, or ask the same of totals, which take any SQL{more}"
    )


def not_a_comparison(node: exp.Expr) -> QueryError:
    return QueryError(
        f"cannot test {to_sql(node)} on encrypted readings: use <, <=, =, <>, >=, >, BETWEEN, IN "
        "with a list, or IS NULL; or ask the same of totals, which take any SQL"
    )


def not_polynomial(node: exp.Expr, *, would_compare: bool = False) -> QueryError:
    return QueryError(
        f"cannot compute {to_sql(node)} on encrypted readings: they can be added and multiplied, "
        "and divided by something public. Apply the rest to the aggregate, as in "
        "sqrt(avg(kwh * kwh)) or sum(a) / sum(b), or ask the same of totals, which take any SQL"
        + TO_COMPARE
        * would_compare
    )


def not_an_aggregate(name: str, abilities: Abilities, *, would_compare: bool) -> QueryError:
    if any(part in name for part in ("median", "quantile", "mode", "mad")):
        instead = (
            "that needs them sorted, which the cloud cannot do. Nearest: avg and stddev, "
            f"or {name}() over totals, as in SELECT median(kwh / meters) FROM totals"
        )
    elif would_compare:
        instead = (
            f"the cloud cannot compare them. Nearest: {name}() over totals, as in SELECT cohort, "
            f"max(kwh) FROM totals GROUP BY cohort, or over the sums of a subquery{TO_COMPARE}"
        )
    else:
        extremes = "min, max, arg_min, arg_max, " * abilities.compares
        instead = (
            f"use count, sum, avg, {extremes}var_*, stddev_*, skewness, kurtosis, covar_*, corr or "
            f"regr_*, or take {name}() over totals"
        )
    return QueryError(f"cannot compute {name}() of encrypted readings: {instead}")


def needs_single_rows(what: str) -> QueryError:
    return QueryError(
        f"cannot work out {what} under a condition on readings, since the analyst learns how many "
        "rows pass and not which. GROUP BY what you need in a subquery, as in SELECT min(ts) FROM "
        "(SELECT ts FROM readings WHERE kwh > 1 GROUP BY ts)"
    )
