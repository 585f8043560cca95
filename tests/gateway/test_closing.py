from hushmeter_core import words
from hushmeter_core.folds import FOLD_COLUMNS, Fold
from support.homes import MARCH, cli, listing
from support.rig import GRACE


def fold_sizes(rig, channel="kwh"):
    return [row["meters"] for row in listing(rig.home, "folds") if row["channel"] == channel]


def report(meters, slots):
    for meter in meters:
        for slot in slots:
            meter.report(MARCH + slot, 100)


def test_a_slot_closes_when_all_have_reported(rig):
    meters = rig.meters(6)
    report(meters[:5], [0])
    rig.closer.close_due(0)
    assert fold_sizes(rig) == []
    report(meters[5:], [0])
    rig.closer.close_due(1)
    rig.closer.close_due(2)
    assert fold_sizes(rig) == [6]


def test_time_alone_closes_nothing(rig):
    meters = rig.meters(12)
    report(meters[:11], [0])
    report(meters[:6], [1, 2])
    for now in (0, 10**9):
        rig.closer.close_due(now)
    assert fold_sizes(rig) == []


def test_a_slot_closes_a_grace_period_after_most_have_moved_past_it(rig):
    meters = rig.meters(9)
    report(meters[:6], [0])
    report(meters[:5], [1])
    for now in (1000, 1000 + GRACE - 1):
        rig.closer.close_due(now)
    assert fold_sizes(rig) == []
    rig.closer.close_due(1000 + GRACE)
    assert fold_sizes(rig) == [6]


def test_an_outage_makes_nobody_late(rig):
    meters = rig.meters(8)
    report(meters[:6], range(3))
    rig.closer.close_due(0)
    rig.closer.restart_grace()
    rig.closer.close_due(10 * GRACE)
    report(meters[6:], range(3))
    rig.closer.close_due(10 * GRACE + 1)
    assert fold_sizes(rig) == [8, 8, 8]


def test_late_readings_fold_only_as_a_batch_of_the_minimum(rig):
    meters = rig.meters(12)
    for group, expected in ((meters[:3], []), (meters[3:6], [6]), (meters[6:10], [6])):
        report(group, [0])
        rig.settle()
        assert fold_sizes(rig) == expected
    report(meters[10:11], [0])
    for now in (0, GRACE):
        rig.closer.close_due(now)
    assert fold_sizes(rig) == [6, 5]


def test_squares_fold_only_for_three_times_the_minimum(rig):
    meters = rig.meters(15)
    report(meters, [0])
    report(meters[1:], [1])
    rig.settle()
    assert (fold_sizes(rig), fold_sizes(rig, "kwh*kwh")) == ([15, 14], [15])


def test_a_fold_is_a_ciphertext_of_the_total_and_has_no_beta_with_a_lean_member(rig, master):
    full, (lean,) = rig.meters(5, lean=False), rig.meters(1, start=5)
    report(full, [0, 1])
    report([lean], [1])
    rig.settle()
    rows = rig.store.db.execute(f"SELECT {FOLD_COLUMNS} FROM folds ORDER BY present")
    whole, mixed = (Fold.from_row(rig.store.key_id, row) for row in rows)
    mask = master.decrypt(master.public.unpack(whole.beta))
    assert words.signed(words.total(words.from_bytes(whole.a)) + mask) == 500
    assert (mixed.beta, mixed.sizes().max(), mixed.roster_version) == (b"", 6, 6)


def test_the_operator_closes_what_waits_for_a_dead_meter(rig):
    report(rig.meters(6)[:5], [0, 1, 2])
    cli("gateway", "close", "--before", "2013-03-01T01:00:00", "--home", rig.home.path)
    assert fold_sizes(rig) == [5, 5]
    typo = cli(
        "gateway",
        "close",
        "--before",
        "2014-01-01",
        "--cohort",
        "elk",
        "--home",
        rig.home.path,
        status=1,
    )
    assert "no cohort elk" in typo.stderr
    (cohort,) = listing(rig.home, "cohorts")
    assert (cohort["closed_slots"], cohort["open_slots"], cohort["unfolded"]) == (2, 1, 5)
