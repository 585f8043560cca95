"""A gateway on a clock that the caller sets, with firmware meters enrolled and running."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from hushmeter.embedded.boards import HOST
from hushmeter.embedded.consoles import Consoles
from hushmeter.embedded.firmware import Firmware, meter_files
from hushmeter.embedded.fleet import feed_lines, run_fleet
from hushmeter.embedded.home import Home
from hushmeter.embedded.keyed_meters import adopt_products, set_consent
from hushmeter.embedded.processes import allow_open_files
from hushmeter.embedded.renode import Emulator
from hushmeter.held import Held
from hushmeter.p1.telegram import Step
from hushmeter_core.channels import Channel
from hushmeter_core.errors import InputError, UnavailableError
from hushmeter_core.pages import PAGE_SLOTS, pages_meeting
from hushmeter_core.provisioning import Input, check_channels
from hushmeter_gateway.blobs import Profile
from hushmeter_gateway.closing import close_range
from hushmeter_gateway.desk import Desk, enrol_meters, open_desk
from hushmeter_gateway.reception import Clock
from hushmeter_gateway.service import Service
from hushmeter_gateway.store import Store

__all__ = ["Firmware", "Pipeline", "Progress", "open_pipeline", "run_gateway"]

Progress = Callable[[int, int], None]

_START_SECONDS = 60
_SLOTS_AHEAD = 2
_SYNC = b"?sync\n"
_SYNC_ATTEMPTS = 5


class Pipeline(ExitStack):
    """`now` is the gateway's clock, in UTC seconds. It stands still until it is set."""

    consoles: Consoles
    emulator: Emulator

    def __init__(self, home: Home, store: Store, desk: Desk, cloud_url: str) -> None:
        super().__init__()
        self.now = 0
        self.interval = store.deployment.interval
        self._takes_lines = False
        self._home = home
        self._store = store
        self._desk = desk
        self._cloud_url = cloud_url

    def start(
        self,
        firmware: Firmware,
        broker: tuple[str, int],
        cohorts: dict[str, str | None],
        channels: Sequence[Channel],
        first_slot: int,
        p1: Input | None,
    ) -> None:
        """Without `p1`, meters on the host take lines of values instead of telegrams."""
        check_channels(channels)
        for name in filter(self._desk.is_live, cohorts):
            raise InputError(
                f"meter {name} is in service, and a replay would retire its seed and lose what it "
                "has yet to send: load its past with `hushmeter import`"
            )
        allow_open_files(8 * len(cohorts) + 256)
        # Just before the first slot, so that a meter which has passed it makes a new seed.
        self.now = max(first_slot - _SLOTS_AHEAD, 0) * self.interval
        self._desk.claim(cohorts, channels)
        links = enrol_meters(self._store, cohorts, channels)
        profile = Profile(list(channels), broker, p1)
        files = self.enter_context(meter_files(self._home, self._store, firmware, links, profile))
        gateway = run_gateway(self._home, broker, self._cloud_url, lambda: self.now)
        self.enter_context(gateway)
        if firmware.board == HOST:
            self.consoles = self.enter_context(run_fleet(firmware.image(), files, p1=bool(p1)))
        else:
            self.emulator = self.enter_context(firmware.emulate(files, broker))
            self.consoles = self.emulator.consoles
        self._takes_lines = p1 is None
        if firmware.consent:
            set_consent(self.consoles, dict.fromkeys(links, firmware.consent), lines=p1 is None)

    def adopt_products(self) -> None:
        """Wait until every meter has checked its cohort's product key, if the engine has them."""
        if self._store.deployment.engine == "multikey":
            self.greet()
            if self._takes_lines:  # on to the first slot, whose page may begin with a move
                self.now += _SLOTS_AHEAD * self.interval
            page = self.now // self.interval // PAGE_SLOTS
            adopt_products(self._store, self.consoles, page)

    def greet(self) -> None:
        """Each meter takes the gateway's time, and enrols its seed."""
        if self._takes_lines:
            feed_lines(self.consoles, dict.fromkeys(self.consoles.names, ""))
        else:
            self.sync(dict.fromkeys(self.consoles.names, b""))

    def cohort_of(self, meter: str, slot: int) -> str:
        return self._desk.placement_for(meter, None).at(slot // PAGE_SLOTS)

    def play(self, steps: Sequence[Step], progress: Progress = lambda done, total: None) -> None:
        """Give meters their telegrams, each at its time, and wait until all is receipted."""
        for done, (self.now, telegrams) in enumerate(steps):
            self.sync(dict.fromkeys(telegrams, b""))
            self.sync(telegrams)
            progress(done + 1, len(steps))

    def sync(self, telegrams: Mapping[str, bytes]) -> None:
        """After its telegrams, each meter takes the gateway's time and delivers what it has."""
        for _ in range(_SYNC_ATTEMPTS):
            inputs = {name: data + _SYNC for name, data in telegrams.items()}
            answers = self.consoles.exchange(inputs, "synced", "unsynced")
            telegrams = {name: b"" for name in inputs if answers[name] != "synced"}
            if not telegrams:
                return
        raise UnavailableError(
            f"meter {min(telegrams)} does not reach the gateway: mend what the messages above "
            "say, then run this again to finish"
        )

    def held(self, meters: Sequence[str]) -> Held:
        return Held(self._desk.holdings(meters))

    def finish(self, spans: Mapping[str, range]) -> None:
        """Close the slots that these meters have covered, and hand everything to the cloud."""
        by_cohort: dict[str, list[range]] = {}
        for meter, span in spans.items():
            place = self._desk.placement_for(meter, None)
            for cohort, pages in place.stays(pages_meeting(span.start, span.stop)):
                first, end = pages.start * PAGE_SLOTS, pages.stop * PAGE_SLOTS
                stay = range(max(first, span.start), min(end, span.stop))
                by_cohort.setdefault(cohort, []).append(stay)
        for cohort, own in by_cohort.items():
            close_range(self._store, cohort, min(s.start for s in own), max(s.stop for s in own))
        self._desk.hand_off()


@contextmanager
def run_gateway(
    home: Home, broker: tuple[str, int], cloud_url: str, clock: Clock
) -> Iterator[None]:
    with Service(home.gateway, broker, cloud_url, clock=clock) as gateway:
        if not gateway.ready.wait(_START_SECONDS):
            raise UnavailableError("the gateway did not reach its broker: see the messages above")
        yield


@contextmanager
def open_pipeline(home: Home) -> Iterator[Pipeline]:
    with (
        home.cloud_url() as url,
        Store(home.gateway) as store,
        open_desk(store, url) as desk,
        Pipeline(home, store, desk, url) as pipeline,
    ):
        yield pipeline
