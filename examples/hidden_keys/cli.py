"""A command for each party's step."""

import csv
import io
import os
from pathlib import Path

import click

from examples.commands import FOLDER, IN_FILE, OUT_FILE, Commands, write_message, write_secret
from examples.hidden_keys import demo, store, templates
from hushmeter.hidden_keys import Contributor, Requester
from hushmeter_core.errors import InputError

_SCENARIOS = "0 detects a foreign record, 1 stores evaluation keys, 2 sends them with the request."
_scenario = click.option("--scenario", type=click.IntRange(0, 2), required=True, help=_SCENARIOS)
_secret = click.option("--secret", type=IN_FILE, required=True, help="The requester's key.")
_count = click.option(
    "--records", type=click.IntRange(1), default=12, show_default=True, help="Synthetic templates."
)
_seed = click.option(
    "--seed", type=click.IntRange(0), default=1, show_default=True, help="Of synthetic templates."
)


def _example(arguments: str) -> str:
    return f"\b\nExample:\n  python -m examples.hidden_keys {arguments}"


@click.group(cls=Commands, epilog=_example("demo"))
def main() -> None:
    """Hamming distances on one store of 1,024-bit templates under many keys.

    The server cannot tell whose a record is. A requester knows its own by their zero padding.
    """


@main.command("demo", epilog=_example("demo --templates staff.hex --probe visitor.hex --keys 2"))
@click.option("--scenario", type=click.IntRange(0, 2), help=f"{_SCENARIOS}  [default: all]")
@click.option("--keys", type=click.IntRange(1), default=3, show_default=True, help="Requesters.")
@click.option("--templates", "source", type=IN_FILE, help="Yours, in place of synthetic ones.")
@click.option("--probe", type=IN_FILE, help="A file of one template, to go with --templates.")
@_count
@_seed
def play(
    scenario: int | None,
    keys: int,
    source: Path | None,
    probe: Path | None,
    records: int,
    seed: int,
) -> None:
    """Play all parties, and compare with plaintext.

    Templates are dealt to the keys in turn, and the first key asks.
    """
    if source and probe:
        stored, asked = templates.read(source), templates.read_probe(probe)
    elif source or probe:
        raise click.UsageError("give --templates and --probe together")
    else:
        stored, asked = templates.synthetic(records, seed)
    for outcome in demo.play(stored, asked, keys, range(3) if scenario is None else [scenario]):
        click.echo(outcome)
        if outcome.found != outcome.expected:
            raise click.ClickException("that disagrees with plaintext: report it as a bug")
    click.echo("All agree with plaintext.")


@main.command(epilog=_example("sample staff.hex visitor.hex --records 3"))
@click.argument("templates_file", type=OUT_FILE)
@click.argument("probe_file", type=OUT_FILE)
@_count
@_seed
def sample(templates_file: Path, probe_file: Path, records: int, seed: int) -> None:
    """Write synthetic templates, and a probe near the first."""
    _must_be_new(templates_file, probe_file)
    stored, probe = templates.synthetic(records, seed)
    write_message(templates_file, "".join(f"{t.label},{t.bits.hex()}\n" for t in stored).encode())
    write_message(probe_file, f"{probe.hex()}\n".encode())


@main.command(epilog=_example("keygen --secret door.key --public door.pub"))
@click.option("--secret", type=OUT_FILE, required=True, help="A new file, for the requester alone.")
@click.option("--public", type=OUT_FILE, required=True, help="A new file, for contributors.")
def keygen(secret: Path, public: Path) -> None:
    """Requester: make a key pair."""
    _must_be_new(secret, public)
    requester = Requester.generate()
    write_secret(secret, requester.to_bytes())
    write_message(public, requester.public_key)


@main.command(epilog=_example("encrypt staff.hex --public door.pub --scenario 1 --out outbox"))
@click.argument("templates_file", type=IN_FILE)
@click.option(
    "--public", type=IN_FILE, required=True, help="The key of the requester they are for."
)
@_scenario
@click.option("--out", type=FOLDER, required=True, help="Gets a file for each record.")
@click.option("--no-labels", is_flag=True, help="The requester then gets distances alone.")
def encrypt(templates_file: Path, public: Path, scenario: int, out: Path, no_labels: bool) -> None:
    """Contributor: encrypt templates for one requester.

    A UTF-8 file has a template on each line, as 256 hex digits or 1,024 bits, after an optional
    label and a comma. A .npy file has rows of 1,024 bits, or of 128 bytes from numpy.packbits.
    Labels are encrypted too.
    """
    found, contributor = templates.read(templates_file), Contributor(public.read_bytes())
    for label, bits in sorted(found, key=lambda _: os.urandom(16)):
        store.put(
            out, contributor.encrypt(bits, scenario=scenario, label="" if no_labels else label)
        )
    click.echo(f"Records written to {out}: {len(found)}", err=True)


@main.command("store", epilog=_example("store outbox --store records"))
@click.argument("arrivals", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--store", "folder", type=FOLDER, required=True, help="The server's folder.")
def keep(arrivals: tuple[Path, ...], folder: Path) -> None:
    """Server: check records, or folders of them, and store them."""
    store.add(folder, arrivals)
    click.echo(f"Records in {folder}: {len(store.paths_in(folder))}", err=True)


@main.command(epilog=_example("request visitor.hex --secret door.key --scenario 1 --out request"))
@click.argument("probe_file", type=IN_FILE)
@_secret
@_scenario
@click.option("--out", type=OUT_FILE, required=True, help="For the server.")
def request(probe_file: Path, secret: Path, scenario: int, out: Path) -> None:
    """Requester: encrypt one template, to compare with the store."""
    _must_be_replaceable(out, secret, probe_file)
    requester = Requester.from_bytes(secret.read_bytes())
    write_message(out, requester.request(templates.read_probe(probe_file), scenario=scenario))


@main.command(epilog=_example("answer request --store records --out answer"))
@click.argument("request_file", type=IN_FILE)
@click.option("--store", "folder", type=FOLDER, required=True, help="The server's folder.")
@click.option("--out", type=OUT_FILE, required=True, help="For the requester.")
def answer(request_file: Path, folder: Path, out: Path) -> None:
    """Server: compare a request with every record."""
    _must_be_replaceable(out, request_file)
    write_message(out, store.answer(folder, request_file.read_bytes()))


@main.command("open", epilog=_example("open answer --request request --secret door.key"))
@click.argument("answer_file", type=IN_FILE)
@click.option("--request", "asked", type=IN_FILE, required=True, help="The one that it answers.")
@_secret
def open_answer(answer_file: Path, asked: Path, secret: Path) -> None:
    """Requester: print the distances to its own records, as CSV.

    The nearest is first. In scenario 0 a foreign record gives status 1, and no distances.
    """
    requester = Requester.from_bytes(secret.read_bytes())
    found = requester.open(answer_file.read_bytes(), asked.read_bytes())
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([("distance", "label"), *found])
    click.echo(table.getvalue(), nl=False)
    if not found:
        click.echo("No record in the store is under this key.", err=True)


def _must_be_new(first: Path, second: Path) -> None:
    _must_spare(first, second)
    for path in (first, second):
        if path.exists():
            raise InputError(f"{path} exists: choose another name")
        _must_be_replaceable(path)


def _must_be_replaceable(out: Path, *inputs: Path) -> None:
    _must_spare(out, *inputs)
    if not out.parent.is_dir():
        raise InputError(f"there is no folder {out.parent}: make it first")
    if out.suffix == store.SUFFIX:
        raise InputError(f"{out} would be taken for a record: choose another ending")


def _must_spare(out: Path, *others: Path) -> None:
    if out.resolve() in [other.resolve() for other in others]:
        raise InputError(f"{out} is named twice, and would be overwritten: choose another name")
