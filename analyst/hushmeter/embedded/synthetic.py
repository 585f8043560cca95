"""Synthetic household load: a standing draw, a morning and an evening peak, and appliances."""

import numpy as np

from hushmeter.tables import Column, Household
from hushmeter_core.deployment import DAY


def synthetic_household(
    number: int, cohort: str, slots: range, interval: int, *, night_heating: bool = False
) -> Household:
    """The same number gives the same habits, and the same slots the same readings."""
    habits = np.random.default_rng(number)
    standing, size = habits.uniform(0.08, 0.25), habits.lognormal(0, 0.35)
    morning, evening = habits.normal(7.5, 0.8), habits.normal(19, 1.0)
    chance = np.random.default_rng([number, slots.start])
    numbers = np.arange(slots.start, slots.stop, dtype=np.int64)
    hours = numbers * interval % DAY / 3600
    activity = (
        0.5 * np.exp(-(((hours - morning) / 1.2) ** 2))
        + 0.2 * np.exp(-(((hours - 13) / 3.5) ** 2))
        + 0.9 * np.exp(-(((hours - evening) / 2.4) ** 2))
    )
    appliances = (chance.random(len(hours)) < 0.15 * activity) * chance.uniform(
        0.5, 2.5, len(hours)
    )
    kilowatts = (standing + size * activity) * chance.lognormal(0, 0.25, len(hours)) + appliances
    kilowatts += night_heating * 0.8 * size * np.exp(-(((hours - 2.5) / 1.5) ** 2))
    watt_hours = np.rint(kilowatts * interval / 3.6).astype(np.int64)
    return Household(f"synthetic-{number:02}", cohort, {"kwh": Column(numbers, watt_hours)})
