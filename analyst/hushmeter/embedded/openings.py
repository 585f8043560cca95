"""The homes of an embedded deployment: woken to be asked, or to open what was delivered to them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

from hushmeter.embedded.home import Home
from hushmeter.embedded.replayed import open_with_meter, replayed_meters, run_replayed
from hushmeter.importer.ledger import LEDGER_FILE, locked_ledger
from hushmeter.openings.result_file import ResultFile
from hushmeter.party_files import read_deployment
from hushmeter.result import Result
from hushmeter_core.errors import InputError, WrongKeyError
from hushmeter_core.multikey.bcp import SecretKey
from hushmeter_core.multikey.enrolment import key_of


@contextmanager
def meters_on_call(home: Home, cloud_url: str) -> Iterator[Callable[[], None]]:
    """Yields what starts the home's replayed meters, with a broker and their gateways."""
    with ExitStack() as running:

        @cache
        def wake() -> None:
            if replayed_meters(home):
                running.enter_context(run_replayed(home, cloud_url))

        yield wake


def open_as_home(home: Home, file: ResultFile, meter: str) -> Result:
    """With the importer's ledger if the meter's key is there, and else with its firmware."""
    file.seed_of(meter)
    if any(read_deployment(each).key_id != file.deployment.key_id for each in home.gateways):
        raise WrongKeyError(f"the result is of another deployment than {home.path}: give its home")
    if key := _imported_key(home, file, meter):
        secret, public = key, key.public
        return file.open_as_home(
            meter, lambda packs: [secret.decrypt(public.unpack(p)) for p in packs]
        )
    if meter not in replayed_meters(home):
        raise InputError(
            f"{home.path} holds neither the flash of meter {meter} nor its importer's key: open "
            "the result at the meter itself, with --console"
        )

    def decrypt(packs: Sequence[bytes]) -> list[int]:
        messages = [each for each in open_with_meter(home, meter, packs) if each is not None]
        if len(messages) != len(packs):
            raise WrongKeyError(
                f"meter {meter} has a new key since the result was delivered: have it asked again"
            )
        return messages

    return file.open_as_home(meter, decrypt)


def _imported_key(home: Home, file: ResultFile, meter: str) -> SecretKey | None:
    for folder in (Home(home.path, name).importer for name in home.gateway_names):
        if (folder / LEDGER_FILE).exists():
            with locked_ledger(folder, file.deployment) as ledger:
                for own in ledger.history(meter).seeds:
                    if own.seed.id == file.seed_of(meter):
                        return key_of(own.seed, file.deployment.parameters.group)
    return None
