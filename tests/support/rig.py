"""A gateway and a cloud with no broker between the test and them, and meters that it scripts."""

import secrets
from contextlib import ExitStack

from hushmeter_core import words
from hushmeter_core.channels import product_channel
from hushmeter_core.frames import Enrol, Entry, Hello, Kind, Reading, Receipt, Status, Welcome
from hushmeter_core.seeds import Seed
from hushmeter_gateway.closing import Closer, close_range
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.desk import enrol_meters, open_desk
from hushmeter_gateway.reception import Reception
from hushmeter_gateway.store import Store

GRACE = 900


class Rig(ExitStack):
    def __init__(self, home):
        super().__init__()
        self.home = home
        self.store = self.enter_context(Store(home.gateway))
        self.url = self.enter_context(home.cloud_server()).url
        self.enter_context(home.announce(self.url))
        self.desk = self.enter_context(open_desk(self.store, self.url))
        self.reception = Reception(self.store, Credentials(home.gateway, self.store.key_id))
        self.closer = Closer(self.store, GRACE)

    def meters(self, count, cohort="elm", lean=True, start=0):
        names = [f"{cohort}-{number}" for number in range(start, start + count)]
        links = enrol_meters(self.store, dict.fromkeys(names, cohort), [])
        meters = [ScriptedMeter(self, links[name], lean) for name in names]
        for meter in meters:
            assert meter.enrol() == Status.STORED
        return meters

    def settle(self):
        close_range(self.store, None, 0, 2**32)
        self.desk.hand_off()


class ScriptedMeter:
    def __init__(self, rig, link, lean):
        self.rig, self.link, self.lean = rig, link, lean
        self.public = rig.store.deployment.public
        self.seed = Seed.generate()

    def exchange(self, kind, body):
        frame = self.link.seal(kind, body)
        ((topic, answer),) = self.rig.reception.handle([(self.link.topic("up"), frame)])
        assert topic == self.link.topic("down")
        return self.link.open(answer, downlink=True)[1]

    def hello(self, seed=None):
        hello = Hello(secrets.token_bytes(16), (seed or self.seed).id)
        welcome = Welcome.unpack(self.exchange(Kind.HELLO, hello.pack()))
        assert welcome.challenge == hello.challenge
        return welcome

    def enrol(self, seed=None, generation=None, interval=1800):
        seed = seed or self.seed
        generation = self.hello().generation if generation is None else generation
        body = Enrol(generation, seed.id, interval, seed.seal(self.public).data).pack()
        return Receipt.unpack(self.exchange(Kind.ENROL, body)).status

    def entry(self, channel, slot, value):
        mask = self.seed.mask(channel, 0, slot)
        beta = b"" if self.lean else self.public.pack(self.public.encrypt(mask))
        return Entry(channel, words.to_bytes(words.from_ints([value - mask])), beta)

    def reading(self, slot, value):
        entries = [self.entry(0, slot, value)]
        if self.lean:
            entries.append(self.entry(product_channel(0, 0), slot, value * value))
        return Reading(self.seed.id, slot, tuple(entries))

    def send(self, reading):
        kind = Kind.LEAN_READING if self.lean else Kind.FULL_READING
        return Receipt.unpack(self.exchange(kind, reading.pack())).status

    def report(self, slot, value):
        return self.send(self.reading(slot, value))
