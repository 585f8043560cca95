from pathlib import Path
from typing import TYPE_CHECKING

import click

from hushmeter.cli import options, reading
from hushmeter.cli.gateway_option import gateway_option
from hushmeter.cli.output import counted, progress_bar, say
from hushmeter.embedded.home import Home

if TYPE_CHECKING:
    from hushmeter.importer.survey import Outcome


def _pairs(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    pairs = []
    for text in texts:
        names = [name.strip().lower() for name in text.split("*")]
        if len(names) != 2 or not all(names):
            raise click.BadParameter(f"{text!r} is not two channels: write 'kwh*kwh_export'")
        pairs.append((names[0], names[1]))
    return pairs


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.home_option()
@options.lean_option
@click.option(
    "--product",
    "products",
    multiple=True,
    metavar="A*B",
    callback=_pairs,
    help="With --lean: send this product of two channels too, for their covariance. Repeatable.",
)
@click.option(
    "--correct",
    is_flag=True,
    help="Replace stored values that differ from the file's. Values that firmware sent cannot be "
    "compared, so all that the file covers are replaced: give only the wrong ones.",
)
@click.option(
    "--vouch",
    is_flag=True,
    help="With --correct, under the standard policy: also take values that cannot be compared, "
    "or that undo a correction. You answer for it that they do not merely fill a batch.",
)
@reading.file_options
@gateway_option
@options.cloud_option
def import_files(
    files: tuple[Path, ...],
    home: Path,
    lean: bool,
    products: list[tuple[str, str]],
    correct: bool,
    vouch: bool,
    layout: reading.Layout,
    gateway_name: str | None,
    cloud: str | None,
) -> None:
    """Encrypt files of readings as their meters would have, and store them.

    A file has the columns meter, cohort (optional), ts, and one per channel. Importing it again
    changes nothing. A changed value is refused, unless --correct.

    \b
    hushmeter import march.csv april.csv --home town --lean
    hushmeter import march-mended.csv --home town --lean --correct
    """
    from hushmeter.embedded.background import background_hand_off
    from hushmeter.embedded.gateways import learn_channels
    from hushmeter.importer.engines import require_profile
    from hushmeter.importer.ledger import locked_ledger
    from hushmeter.importer.run import import_table
    from hushmeter_gateway.corrections import waiting_corrections
    from hushmeter_gateway.desk import open_desk
    from hushmeter_gateway.store import Store

    if products and not lean:
        raise click.UsageError(
            "--product is for --lean: the full profile and the multi-key engine answer any product"
        )
    if vouch and not correct:
        raise click.UsageError("--vouch is for --correct")
    folders = Home.find(home, gateway_name)
    with Store(folders.gateway) as store:
        require_profile(store.deployment, lean=lean, products=bool(products))
    learn_channels(folders, cloud)
    table = reading.read_table(folders, files, layout)
    with (
        Store(folders.gateway) as store,
        locked_ledger(folders.importer, store.deployment) as ledger,
        folders.cloud_url(cloud) as url,
        open_desk(store, url) as desk,
        progress_bar("Encrypting") as progress,
    ):
        desk.claim({h.meter: h.cohort for h in table.households}, table.channels, dry=True)
        outcome = import_table(
            store.deployment,
            ledger,
            desk,
            table,
            lean=lean,
            correct=correct,
            vouched=vouch or desk.open_policy,
            products=products,
            progress=progress,
            background=background_hand_off(folders, cloud),
        )
        meters = [household.meter for household in table.households]
        _say_outcome(outcome, len(meters))
        if outcome.corrected or outcome.replaced:
            minimum, waiting = store.settings().min_cohort, waiting_corrections(store, meters)
            _say_when_they_count(outcome, minimum, waiting, open_policy=desk.open_policy)


def _say_outcome(outcome: "Outcome", meters: int) -> None:
    say(f"Stored {counted(outcome.stored, 'reading')} of {counted(meters, 'meter')}.")
    if outcome.products:
        say(f"Stored {counted(outcome.products, 'product')} of two channels.")
    if outcome.unchanged:
        say(f"{outcome.unchanged:,} were stored already, with the same values.")
    say_not_compared(outcome.covered, " `--correct` would replace them all.")
    if outcome.corrected:
        say(f"Corrected {counted(outcome.corrected, 'value')}.")
    if outcome.replaced:
        say(
            f"Replaced {counted(outcome.replaced, 'value')} that came from firmware, or from an "
            "import that the ledger lacks. Such values cannot be compared with the file's, so "
            "each was replaced, changed or not."
        )


def _say_when_they_count(
    outcome: "Outcome", minimum: int, waiting: int, *, open_policy: bool
) -> None:
    from hushmeter_core.channels import smallest_cohort

    batch = f"once {minimum} meters of its cohort have one for the same channel and slot"
    if not open_policy:
        say(
            f"Under the standard policy a correction counts {batch}, and in a query with squares "
            f"or products once {smallest_cohort(minimum, 2)} have. Until then the "
            "earlier value counts."
        )
        if outcome.replaced:
            say(
                "A replaced value that did not change fills such a batch and hides nothing: "
                "where only one changed, answers from before and after give it away."
            )
    elif waiting:
        say(f"A correction counts in `readings` at once, and in `totals` {batch}.")
    if waiting:
        say(f"Waiting for such a batch: {counted(waiting, 'correction')} of these meters.")


def say_not_compared(count: int, cure: str = "") -> None:
    if count:
        say(
            f"Skipped {counted(count, 'reading')} whose meter and slot are stored already. "
            f"The stored values stand, and could not be compared with the file's.{cure}"
        )
