"""Logistic scores of load profiles. A feature is a channel's mean at one value of an expression."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

from hushmeter.analyst import Analyst
from hushmeter.error_bars import Row
from hushmeter.models.noise import with_noise
from hushmeter.models.selection import Selection
from hushmeter.result import Result
from hushmeter.sql.engine import Query
from hushmeter.sql.sums_step import SumsStep
from hushmeter.weighted import weighted_sums
from hushmeter_core import words
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InputError, QueryError

MAX_COEFFICIENT = 1e9


@dataclass(frozen=True)
class Model:
    """`coefficients` are by the feature's value, written as SQL would write it."""

    coefficients: Mapping[str, float]
    intercept: float
    feature: str
    channel: str

    @classmethod
    def checked(
        cls, coefficients: Mapping[Any, float], intercept: float, feature: str, channel: str
    ) -> "Model":
        if not hasattr(coefficients, "items"):
            raise InputError(
                f"key the coefficients by the values of {feature}, as dict(enumerate(...)) does"
            )
        by_text = {_level(key): _coefficient(key, value) for key, value in coefficients.items()}
        if not by_text or len(by_text) != len(coefficients):
            raise InputError(f"give one coefficient for each value of {feature} that counts")
        return cls(by_text, _coefficient("the intercept", intercept), feature, channel.lower())


def _level(value: object) -> str:
    """As text, with 67.20 the same as 67.2."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text.rstrip("0").rstrip(".") if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) else text


def _coefficient(name: object, value: float) -> float:
    try:
        if abs(number := float(value)) <= MAX_COEFFICIENT:
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"the coefficient of {name} must be a number within +-{MAX_COEFFICIENT:,.0f}")


def scores(
    analyst: Analyst, query: Query, model: Model, by: str, where: str | None, *, secret: bool
) -> Result:
    """Whoever lacks a reading for one of the features gets no score."""
    channel = query.workspace.channels.get(model.channel)
    if channel is None:
        known = ", ".join(query.workspace.channels)
        raise QueryError(f"there is no channel {model.channel}: choose one of {known}")
    selection = Selection(query, "readings", where)
    keys = [selection.key(by), f"{selection.key(model.feature)}::VARCHAR"]
    outputs = [f'count("{channel.name}")'] + [f'avg("{channel.name}")'] * (not secret)
    answer = query.run(selection.sql(outputs, keys))
    secret_sums = partial(_secret_sums, analyst, query, model, channel) if secret else None
    return with_noise(query, answer, partial(_scored, model, by, answer, secret_sums), {1, 2})


def _scored(
    model: Model,
    by: str,
    answer: Result,
    secret_sums: Callable[[list[Any]], list[float]] | None,
    means: Sequence[Row],
) -> Result:
    found: dict[Any, dict[str, tuple[Any, ...]]] = defaultdict(dict)
    for subject, level, *numbers in means:
        found[subject] |= {_level(level): tuple(numbers)} if numbers[0] else {}
    levels = {level for features in found.values() for level in features}
    if levels and (unknown := model.coefficients.keys() - levels):
        raise QueryError(
            f"no selected reading has {model.feature} = {min(unknown)}, so nobody can be scored: "
            f"key the coefficients by its values, such as {min(levels, key=str)}"
        )
    complete = [subject for subject in found if model.coefficients.keys() <= found[subject].keys()]
    if secret_sums:
        sums = secret_sums(complete)
    else:
        sums = [
            math.fsum(w * found[subject][level][1] for level, w in model.coefficients.items())
            for subject in complete
        ]
    logits = {s: model.intercept + total for s, total in zip(complete, sums, strict=True)}
    rows = [
        (
            subject,
            logits.get(subject),
            _probability(logits[subject]) if subject in logits else None,
            sum(features[level][0] for level in features.keys() & model.coefficients.keys()),
            len(model.coefficients.keys() - features.keys()),
        )
        for subject, features in found.items()
    ]
    columns = [by, "logit", "probability", "readings", "missing_features"]
    types = [answer.types[0], "DOUBLE", "DOUBLE", "BIGINT", "BIGINT"]
    return Result(columns, rows, answer.withheld, types=types)


def _secret_sums(
    analyst: Analyst, query: Query, model: Model, channel: Channel, subjects: list[Any]
) -> list[float]:
    """The cloud weighs each feature's sum by Enc(coefficient / count), and returns only scores."""
    step = query.steps[-1]
    if not (isinstance(step, SumsStep) and subjects):
        return []
    rows = next(term for term in step.plan.terms if channel.id in term.over)
    counts = step.answer.readings[rows]
    outputs = {subject: number for number, subject in enumerate(subjects)}
    # Fixed point, as fine as the spare bits allow, with room for each weight's rounding.
    largest = sum(map(abs, model.coefficients.values())) + 1
    scale = int(words.MAX_BOUND / (2 * largest * channel.magnitude))
    into, weights = [0] * step.plan.groups, [0] * step.plan.groups
    keys = f"SELECT DISTINCT number, key0, key1 FROM {step.grid.table}"
    for group, subject, level in query.workspace.db.execute(keys).fetchall():
        into[group] = outputs.get(subject, 0)
        if subject in outputs and counts[group]:
            weight = Fraction(model.coefficients.get(_level(level), 0)) * scale / int(counts[group])
            weights[group] = round(weight)
    sums = weighted_sums(analyst, step.plan, channel, rows.over, counts, into, weights)
    return [total / (scale * 10**channel.decimals) for total in sums]


def _probability(logit: float) -> float:
    return 1 / (1 + math.exp(-logit)) if logit > 0 else math.exp(logit) / (1 + math.exp(logit))
