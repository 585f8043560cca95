"""A multi-key gateway with no broker, and a meter in Python that does what the firmware does."""

import math
import secrets
import time
from collections import defaultdict

from hushmeter_core.folds import FOLD_COLUMNS, Fold
from hushmeter_core.frames import Enrol, Hello, Kind, Receipt, Status, Welcome
from hushmeter_core.multikey.bcp import product_key
from hushmeter_core.multikey.enrolment import enrolment_of, key_of, unpack_member
from hushmeter_core.multikey.frames import (
    KeyedEntry,
    KeyedReading,
    MemberReply,
    MemberRequest,
    Product,
)
from hushmeter_core.multikey.slot_sums import unpack_sums
from hushmeter_core.pages import PAGE_SLOTS
from hushmeter_core.seeds import Seed
from hushmeter_gateway.credentials import Credentials
from hushmeter_gateway.desk import enrol_meters
from hushmeter_gateway.engines import reception_for
from hushmeter_gateway.multikey.publisher import SETTLING_SECONDS
from support.meter_steps import check_roster, relay
from support.rig import Rig


class KeyedRig(Rig):
    """`inboxes` has the frames sent to each topic. `utc` is the gateway's clock."""

    def __init__(self, home):
        super().__init__(home)
        self.parameters = self.store.deployment.parameters
        self.now, self.utc, self.inboxes = 0.0, time.time(), defaultdict(list)
        self.restart()

    def restart(self):
        credentials = Credentials(self.home.gateway, self.store.key_id)
        self.reception = reception_for(self.store, credentials, lambda: self.utc)

    def meters(self, count, cohort="elm", start=0, enrol=True):
        names = [f"{cohort}-{number}" for number in range(start, start + count)]
        links = enrol_meters(self.store, dict.fromkeys(names, cohort), [])
        meters = [KeyedMeter(self, name, links[name]) for name in names]
        for meter in meters if enrol else ():
            assert meter.enrol() == Status.STORED
        return meters

    def deliver(self, messages):
        for topic, frame in messages:
            self.inboxes[topic].append(frame)

    def work(self):
        self.deliver(self.reception.step(self.now))
        while self.reception.is_busy:
            self.deliver(self.reception.step(self.now))

    def wait(self, seconds=SETTLING_SECONDS):
        """The gateway notices what has changed, and then so long passes."""
        for pause in (1, seconds):
            self.now += pause
            self.work()

    def adopt(self, meters):
        self.wait()
        return [meter.adopt() for meter in meters]


class KeyedMeter:
    def __init__(self, rig, name, link):
        self.rig, self.name, self.link = rig, name, link
        self.group, self.announced = rig.parameters.group, None
        self.reseed()

    def reseed(self):
        self.seed = Seed.generate()
        self.secret = key_of(self.seed, self.group)
        self.key = self.secret.public

    def post(self, kind, body):
        frame = self.link.seal(kind, body)
        self.rig.deliver(self.rig.reception.handle([(self.link.topic("up"), frame)]))

    def received(self):
        """Kinds and bodies, since the last call."""
        inbox = self.rig.inboxes.pop(self.link.topic("down"), [])
        frames = [self.link.open(frame, downlink=True) for frame in inbox]
        for kind, body in frames:
            if kind == Kind.PRODUCT:
                self.announced = Product.unpack(body, self.group.width)
        return frames

    def exchange(self, kind, body, answer=Kind.RECEIPT):
        self.post(kind, body)
        self.rig.work()
        (found,) = [body for kind, body in self.received() if kind == answer]
        return found

    def status(self, kind, body):
        return Receipt.unpack(self.exchange(kind, body)).status

    def hello(self):
        hello = Hello(secrets.token_bytes(16), self.seed.id)
        return Welcome.unpack(self.exchange(Kind.HELLO, hello.pack(), Kind.WELCOME))

    def enrol(self, member=None):
        member = member or enrolment_of(self.seed, self.group).data
        enrol = Enrol(self.hello().generation, self.seed.id, 1800, member)
        return self.status(Kind.ENROL, enrol.pack())

    def adopt(self):
        """Checks the product that was last announced, and returns its version."""
        self.received()
        product, members = self.announced, []
        for index in range(product.count):
            request = MemberRequest(product.version, index).pack()
            reply = MemberReply.unpack(self.exchange(Kind.MEMBER_REQUEST, request, Kind.MEMBER))
            members.append(unpack_member(self.rig.parameters, reply.seed.hex(), reply.member))
        check_roster(self.secret.public, members, self.rig.parameters.key(product.key))
        self.key = self.rig.parameters.key(product.key)
        return product.version

    def reading(self, slot, *values):
        entries = []
        for channel, value in enumerate(values):
            mask = secrets.randbits(128)
            a = ((value - mask) % 2**128).to_bytes(16, "little")
            entries.append(KeyedEntry(channel, a, self.key.encrypt(mask).pack()))
        return KeyedReading(self.seed.id, slot, self.group.pack(self.key.h), tuple(entries))

    def send(self, reading):
        return self.status(Kind.KEYED_READING, reading.pack())

    def report(self, slot, *values):
        return self.send(self.reading(slot, *values))

    def relay(self, token, slot, *values):
        values = dict(enumerate(values))
        return relay(token, self.link, self.seed.id, self.secret, slot, values)

    def hand_in(self, token):
        return self.status(Kind.CHAIN, token.handed_in(self.seed.id))


def gateway_secret(rig):
    credentials = Credentials(rig.home.gateway, rig.store.key_id)
    return key_of(credentials.own_seed(credentials.newest_root), rig.parameters.group)


def opened(ciphertext, owners):
    """With the secrets of exactly those keys that it is under, and no trapdoor."""
    assert ciphertext.key == product_key([secret.public for secret in owners])
    shared = math.prod(secret.share(ciphertext.a) for secret in owners)
    return ciphertext.key.group.message_of(ciphertext.b, shared)


def fold_sums(store):
    """For each slot, the ciphertexts of the gateway's folds."""
    sums = defaultdict(list)
    for row in store.db.execute(f"SELECT {FOLD_COLUMNS} FROM folds ORDER BY id"):
        fold = Fold.from_row(store.key_id, row)
        for offset, own in unpack_sums(store.deployment.parameters, fold.beta).items():
            sums[fold.page * PAGE_SLOTS + offset] += own
    return dict(sums)


def cloud_blocks(rig):
    """The meter of each block of single readings that the cloud holds."""
    names = [name for (name,) in rig.store.db.execute("SELECT name FROM meters")]
    return sorted(holding.meter for holding in rig.desk.uplink.holdings(names).holdings)
