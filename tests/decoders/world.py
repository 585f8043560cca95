"""A deployment in use, and every message that its real clients and its cloud have exchanged."""

from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime
from unittest.mock import patch

import hushmeter
from decoders import opening_cases
from hushmeter_cloud.folder import Cloud
from hushmeter_core import messages
from hushmeter_core.answer import Forecast, Part, Results
from hushmeter_core.lattice import library
from hushmeter_core.lattice.wire import Lifted, Masks, PublicKeys, Upload
from support.homes import MARCH, ask, cli, load, make_home, street
from support.rig import Rig

_QUERIES = [
    "SELECT cohort, var_pop(kwh) FROM readings GROUP BY cohort",
    "SELECT ts, sum(kwh), sum(meters) FROM totals GROUP BY ts",
    "SELECT sum(kwh) FROM readings WHERE meter = 'elm-1'",
    "SELECT sum(kwh * value) FROM readings JOIN hidden USING (ts) WHERE cohort = 'elm'",
    "SELECT sum(kwh * value) FROM readings JOIN price USING (ts)",
    "SELECT sum(value) FROM hidden",
    "SELECT sum(a.kwh * b.kwh) FROM readings a JOIN readings b"
    " ON a.meter = b.meter AND b.ts = a.ts + INTERVAL 30 MINUTE WHERE a.cohort = 'elm'",
]
# Real keys and masks take megabytes. seal_cases.py spoils those.
_LATTICE_MESSAGES = [
    Upload([PublicKeys(bytes(8), 2, 0, b"public", b"relinearising")]),
    Upload(masks=[Masks(bytes(16), bytes(8), b"ciphertext")]),
    Lifted(1, 2),
    Forecast(3, "an obstacle"),
]


class World(ExitStack):
    def __init__(self, scratch, master):
        super().__init__()
        self.scratch, self.master = scratch, master
        self.home = make_home(scratch / "home", master, policy="open")
        self.messages = defaultdict(list)

    def start(self):
        self.rig = self.enter_context(Rig(self.home))
        self.deployment, self.key_id = self.rig.store.deployment, self.rig.store.key_id
        encode = messages.encode

        def noting(key_id, message):
            if message not in self.messages[type(message)]:
                self.messages[type(message)].append(message)
            return encode(key_id, message)

        with patch.object(messages, "encode", noting):
            self._exercise()
        for message in [*opening_cases.MESSAGES, *_LATTICE_MESSAGES]:
            self.messages[type(message)].append(message)
        self.answer = [self.messages[Part][0], self.messages[Results][0]]
        (self.meter,) = self.rig.meters(1, "ash")
        self.cloud_store = self.enter_context(Cloud(self.home.cloud).open_store())

    def _exercise(self):
        home, rows = self.home, street(range(3), range(3))
        load(home, rows)
        load(home, [(*row[:3], row[3] + 1) for row in rows[::3]], "--correct")
        load(home, street(range(15), range(47, 50), "oak"), "--lean")
        prices = self.scratch / "prices.csv"
        times = [datetime.fromtimestamp(1800 * (MARCH + n), UTC) for n in range(50)]
        prices.write_text("ts,value\n" + "".join(f"{t},0.{10 + t.hour}\n" for t in times))
        for words in [
            f"series add price {prices}",
            f"series add hidden {prices} --secret",
            "series assign price --cohort oak",
            "series assign hidden --meter elm-1",
            "series list",
            "period add spare --from 2013-04-01 --to 2013-04-07",
            "period remove spare",
            "period add week --from 2013-03-01 --to 2013-03-07",
            "period close week --min-coverage 1",
            "period list",
            "bill --period week --tariff price",
            "bill --period week --tariff hidden --meter elm-1",
        ]:
            cli(*words.split(), "--home", home.path)
        for sql in _QUERIES:
            ask(home, sql)
        with hushmeter.connect(home.path) as connection:
            connection.logistic_scores({"0": 1.5}, feature="hour(ts)", by="cohort", secret=True)
            if library.is_installed():
                connection.query(_QUERIES[-1], evaluator="lattice")
