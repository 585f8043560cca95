"""The commands that lead to multi-key meters, with the real firmware."""

import io

import pytest
from intelhex import IntelHex

from hushmeter.embedded import demo
from hushmeter.embedded.broker import run_broker
from hushmeter.embedded.fleet import feed_lines
from hushmeter.embedded.pipeline import Firmware, open_pipeline
from hushmeter.embedded.replayed import open_with_meter, replayed_meters
from hushmeter_core.errors import PolicyError
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.multikey.products import Products
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.store import Store
from support.homes import MARCH, ask, cli, kwh, listing, load, rejections, street, total
from support.keyed import fold_sums
from support.multikey import small_helper


def test_replayed_meters_fold_under_the_product_and_keep_their_keys(new_multikey_home):
    home, rows = new_multikey_home(min_cohort=3), street(range(3), range(3))
    for some in (rows[::3], rows):
        load(home, some, "--consent", "homes", how="replay")
    assert ask(home, "SELECT sum(kwh) FROM readings").rows == [(total(rows),)]
    assert [fold["ciphertexts"] for fold in listing(home, "folds")] == [1] * 3
    assert rejections(home) == {}

    assert replayed_meters(home) == ["elm-0", "elm-1", "elm-2"]
    said = cli("meter", "consent", "elm-0", "elm-1", "approve", "--home", home.path).stderr
    assert "2 meters will now approve" in said
    said = cli("meter", "consent", "nobody", "approve", "--home", home.path, status=1).stderr
    assert "no flash of a meter nobody" in said
    with Store(home.gateway) as store:
        products = Products(store, Credentials(home.gateway, store.key_id))
        seeds = products.current("elm").members[1:3]
        keys = [store.deployment.parameters.key(products.key_of(seed)) for seed in seeds]
    assert open_with_meter(home, "elm-0", [key.encrypt(42).pack() for key in keys]) == [42, None]


def test_firmware_loses_nothing_when_the_roster_changes_under_its_pool_and_journal(
    new_multikey_home,
):
    home, names = new_multikey_home(policy="open"), ["a", "b"]

    def lines(*slots):
        return dict.fromkeys(names, "".join(f"{MARCH + slot} {10**slot}\n" for slot in slots))

    with run_broker() as broker, open_pipeline(home) as pipeline, Store(home.gateway) as store:
        firmware, cohorts = Firmware(engine="multikey"), dict.fromkeys(names, "elm")
        pipeline.start(firmware, broker, cohorts, Registry(store).channels(), MARCH, None)
        pipeline.adopt_products()
        pipeline.now = (MARCH + 9) * 1800
        feed_lines(pipeline.consoles, lines(1))
        with store.transaction():  # the gateway can receipt nothing meanwhile
            # A slot that comes twice is skipped, so all before it are in the meter's journal.
            unsent = {name: text.encode() for name, text in lines(2, 3, 3).items()}
            pipeline.consoles.exchange(unsent, "skipped")
            Credentials(home.gateway, store.key_id).add_root()
            products = Products(store, Credentials(home.gateway, store.key_id))
            new = products.publish("elm", products.candidates("elm", None).seeds)
        feed_lines(pipeline.consoles, lines(4))
        pipeline.adopt_products()
        assert [pipeline.consoles.latest[name, "key"] for name in names] == [[str(new.version)]] * 2
        feed_lines(pipeline.consoles, lines(5))
        pipeline.finish(dict.fromkeys(names, range(MARCH, MARCH + 6)))
        sums = fold_sums(store)
    keys = [[one.key.group.pack(one.key.h) for one in sums[MARCH + slot]] for slot in (2, 5)]
    assert new.key not in keys[0]
    assert keys[1] == [new.key]
    assert ask(home, "SELECT count(*), sum(kwh) FROM readings").rows == [(10, kwh(222_220))]
    assert rejections(home) == {}


def test_a_replay_through_chains_gives_totals_and_no_single_reading(new_multikey_home):
    home, rows = new_multikey_home(), street(range(5), range(2))
    assert "Stored 10 readings" in load(home, rows, "--chain", 3, how="replay")
    assert ask(home, "SELECT sum(meters), sum(kwh) FROM totals").rows == [(10, total(rows))]
    assert [fold["ciphertexts"] for fold in listing(home, "folds")] == [2, 2]
    with pytest.raises(PolicyError, match="not the single readings"):
        ask(home, "SELECT sum(kwh) FROM readings")


def test_a_replay_refuses_what_its_engine_lacks(new_multikey_home, new_home):
    keyed, labhe = new_multikey_home(), new_home()
    for home, flags, cause in [
        (keyed, ["--lean"], "no lean profile"),
        (keyed, ["--board", "stm32l072"], "does not fit the stm32l072"),
        (labhe, ["--chain", 2], "--chain takes the multi-key engine"),
        (labhe, ["--consent", "approve"], "--consent takes the multi-key engine"),
    ]:
        assert cause in load(home, street([0], [0]), *flags, how="replay", status=1)
        assert listing(home, "meters") == []


def test_enroll_puts_the_blob_where_the_multikey_image_looks(new_multikey_home):
    home = new_multikey_home()
    cli("enroll", "house", "--board", "stm32l072", "--home", home.path, status=1)
    assert listing(home, "meters") == []
    cli("enroll", "house", "--home", home.path)
    image = IntelHex(io.StringIO((home.meters / "house.hex").read_text()))
    assert image.minaddr() == 0xB0000
    assert image.tobinstr() == (home.meters / "house.bin").read_bytes()


def test_the_demo_checks_its_answers(monkeypatch):
    monkeypatch.setattr(demo, "generate_helper", lambda _: small_helper())
    shown = cli("demo", "--engine", "multikey").stdout
    assert "product of 7 keys" in shown
    assert "var_pop" in shown
