"""A gateway that does as a test says, on a real broker, and host meters that face it."""

import queue
import secrets
import subprocess
import threading
import time
from contextlib import ExitStack
from zoneinfo import ZoneInfo

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from hushmeter.embedded.boards import HOST, find_firmware
from hushmeter_core import frames
from hushmeter_core.channels import default_channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.frames import Kind, Link
from hushmeter_core.multikey.bcp import product_key
from hushmeter_core.multikey.enrolment import enrolment_of
from hushmeter_core.multikey.frames import (
    ConsentAnswer,
    ConsentRequest,
    KeyedReading,
    MemberReply,
    MemberRequest,
    Product,
)
from hushmeter_core.multikey.tasks import Blinded, Endorse
from hushmeter_core.provisioning import build_blob
from hushmeter_core.seeds import Seed

PATIENCE = 240
CHANNELS = [default_channel(name, []) for name in ("kwh", "kwh_export")]


class ScriptedGateway:
    """Serves one meter. It stores all that comes, and hands out whatever roster it is given."""

    def __init__(self, helper, broker):
        self._helper, self.parameters = helper, helper.public
        self.group, self.broker = helper.group, broker
        self.link = Link(self.parameters.key_id, *map(secrets.token_bytes, (8, 32, 32)))
        self.enrolments, self.readings, self.chains, self.kinds = [], {}, {}, set()
        self.now = time.time
        self._answers, self._rosters = queue.Queue(), {}
        subscribed = threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = lambda _, __, message: self._serve(message.payload)
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.connect(*broker)
        self._client.subscribe(self.link.topic("up"), qos=1)
        self._client.loop_start()
        assert subscribed.wait(PATIENCE)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()

    def blob(self, channels=CHANNELS):
        deployment = Deployment(self.parameters, 1800, ZoneInfo("UTC"))
        return build_blob(deployment, self.link, channels, self.broker)

    @property
    def member(self):
        """The meter's seed id, and its key and proof."""
        return self.enrolments[-1].seed, self.enrolments[-1].sealed

    @property
    def key(self):
        return self.parameters.key(self.member[1][: self.group.width])

    def announce(self, members, product):
        version = len(self._rosters) + 1
        self._rosters[version] = members
        self.send(Kind.PRODUCT, Product(version, len(members), self.group.pack(product.h)).pack())
        return version

    def honest_roster(self, others=2):
        """Members, of which the meter is the second, and their product."""
        sealed = [enrolment_of(Seed(secrets.token_bytes(32)), self.group) for _ in range(others)]
        members = [(each.id, each.data) for each in sealed]
        members.insert(1, self.member)
        keys = [self.parameters.key(data[: self.group.width]) for _, data in members]
        return members, product_key(keys)

    def signed_request(self, opening, question):
        """For a 1 under the meter's own key, which `last_endorsed` then holds."""
        value = self.key.encrypt(1)
        key = self.group.pack(self.key.h)
        task = Endorse(Blinded(key, value.pack()), key, opening, question, [])
        ((sealed, signature),) = self._helper.answer([task])
        self.last_endorsed = self.key.unpack(sealed)
        names = secrets.token_bytes(16), self.member[0]
        return ConsentRequest(*names, opening, signature, key, sealed[: self.group.width], question)

    def ask(self, request):
        self.send(Kind.CONSENT_REQUEST, request.pack())
        return self._answers.get(timeout=PATIENCE)

    def ciphertexts(self, slot):
        reading = self.readings[slot]
        return [entry.ciphertext(self.parameters.key(reading.key)) for entry in reading.entries]

    def send(self, kind, body):
        self._client.publish(self.link.topic("down"), self.link.seal(kind, body), qos=1)

    def _serve(self, frame):
        kind, body = self.link.open(frame)
        self.kinds.add(kind)
        if kind == Kind.HELLO:
            self._welcome(frames.Hello.unpack(body))
        elif kind == Kind.MEMBER_REQUEST:
            asked = MemberRequest.unpack(body)
            member = self._rosters[asked.version][asked.index]
            self.send(Kind.MEMBER, MemberReply(asked.version, asked.index, *member).pack())
        elif kind == Kind.CONSENT_ANSWER:
            self._answers.put(ConsentAnswer.unpack(body, self.group.width))
        else:
            self._store(kind, body)

    def _welcome(self, hello):
        known = any(enrolment.seed == hello.seed for enrolment in self.enrolments)
        welcome = frames.Welcome(hello.challenge, int(self.now() * 1000), True, known, 0, 0)
        self.send(Kind.WELCOME, welcome.pack())

    def _store(self, kind, body):
        seed, slot = frames.READING_HEAD.unpack_from(body)
        if kind == Kind.ENROL:
            self.enrolments.append(frames.Enrol.unpack(body))
            seed, slot = self.enrolments[-1].seed, 0
        elif kind == Kind.CHAIN:
            self.chains[slot] = body
        else:
            self.readings[slot] = KeyedReading.unpack(body, self.group.width)
        digest = frames.receipt_digest(kind, body)
        self.send(Kind.RECEIPT, frames.RECEIPT_BODY.pack(seed, slot, digest, 0))


class HostMeter:
    """meter-multikey, enrolled with a scripted gateway of its own."""

    def __init__(self, helper, broker, folder, *flags, channels=CHANNELS):
        self.gateway = ScriptedGateway(helper, broker)
        self.blob, self.flash = (
            folder / f"{self.gateway.link.meter_id.hex()}.{part}" for part in ("blob", "flash")
        )
        self.blob.write_bytes(self.gateway.blob(channels))
        program = find_firmware(HOST, lean=False, engine="multikey")
        self.command = [program, "--blob", self.blob, "--flash", self.flash, "--no-sync"]
        self.start(*flags)
        self.wait_for("seed")

    def start(self, *flags):
        self._running = ExitStack()
        self._process = self._running.enter_context(
            subprocess.Popen(
                [*self.command, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        )
        self._lines = queue.Queue()
        reader = threading.Thread(target=lambda: [*map(self._lines.put, self._process.stdout)])
        reader.start()
        self._running.callback(reader.join)
        self._running.callback(self._process.kill)

    def kill(self):
        self._running.close()

    def close(self):
        self.kill()
        self.gateway.close()

    def write(self, *lines):
        print(*lines, sep="\n", file=self._process.stdin, flush=True)

    def wait_for(self, *words):
        """The next line that begins with one of them."""
        while (line := self._lines.get(timeout=PATIENCE)).split()[0] not in words:
            pass
        return line.rstrip("\n")

    def say(self, line, *words):
        self.write(line)
        return self.wait_for(*words)
