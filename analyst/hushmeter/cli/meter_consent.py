import click

from hushmeter.cli.gateway_option import named_home, place_options
from hushmeter.cli.output import counted, say
from hushmeter.embedded.boards import CONSENT_SETTINGS

_MEANINGS = {
    "refuse": "refuse every opening",
    "homes": "approve joint openings by the homes, and no others",
    "approve": "approve every opening that the helper has signed",
}


@click.command()
@click.argument("names", nargs=-1)
@click.argument("setting", type=click.Choice(CONSENT_SETTINGS))
@click.option("--all", "everyone", is_flag=True, help="Every replayed meter of the home.")
@place_options
def consent(names: tuple[str, ...], setting: str, everyone: bool) -> None:
    """Set how the owners of replayed multi-key meters answer a request to open a result.

    The setting lives in the meter's flash. That of a meter in the field is its owner's alone.

    \b
    hushmeter meter consent house-7 approve --home town
    hushmeter meter consent --all homes --home town
    """
    from hushmeter.embedded.replayed import store_consent

    if bool(names) == everyone:
        raise click.UsageError("Either name meters, or give --all.")
    count = store_consent(named_home(), list(names) or None, setting)
    say(f"{counted(count, 'meter')} will now {_MEANINGS[setting]}.")
