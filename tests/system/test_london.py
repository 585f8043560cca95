"""The whole London fortnight, imported."""

from decimal import Decimal

import pytest

from support.homes import ask, cli, shared_file


@pytest.mark.parametrize("flags", [[], ["--lean"]])
def test_the_fortnight_gives_its_known_answers(new_home, flags):
    home = new_home()
    cli("import", shared_file("data/london/fortnight.csv"), "--home", home.path, *flags)
    result = ask(
        home, "SELECT count(*), count(DISTINCT meter), sum(kwh), var_pop(kwh) FROM readings"
    )
    assert result.rows == [
        (123_630, 184, Decimal("29227.629"), pytest.approx(0.14715568723, abs=1e-11))
    ]
    by_slot = ask(
        home, "SELECT cohort, ts, count(*), sum(kwh) FROM readings GROUP BY ALL ORDER BY 1, 2"
    )
    assert ask(home, "SELECT * FROM totals ORDER BY cohort, ts").rows == by_slot.rows
    assert ask(home, "SELECT sum(kwh) FROM totals WHERE cohort = 'std-1'").rows == [
        (Decimal("6121.197"),)
    ]
