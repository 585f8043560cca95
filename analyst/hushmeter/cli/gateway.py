from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import islice
from typing import Literal

import click

from hushmeter.cli import options
from hushmeter.cli.gateway_option import named_home, named_store, place_options
from hushmeter.cli.monitoring import monitored, monitoring_options
from hushmeter.cli.output import counted, print_json, print_result, say
from hushmeter.embedded import broker as own_broker
from hushmeter.result import Result

_LISTINGS = ("cohorts", "meters", "rosters", "products", "folds", "backlog", "rejections")
_OVERVIEW_ROWS = 10
_APART = (
    "Only readings under one key add up here. One from a meter that is not on its cohort's "
    "product key stays a ciphertext of its own inside the fold: `hushmeter gateway query folds` "
    "counts them."
)


@click.group(invoke_without_command=True)
@place_options
@click.option(
    "--broker",
    type=options.address,
    metavar="HOST:PORT",
    help="Beyond loopback it must have TLS. Without it: the one that `hushmeter broker` recorded, "
    f"or else a Mosquitto started on {own_broker.HOST}:{own_broker.DEFAULT_PORT}.",
)
@options.cloud_option
@click.option(
    "--forward",
    type=click.Choice(["all", "totals"]),
    help="With `totals`, no single reading leaves the gateway. The choice is kept.",
)
@click.option(
    "--grace",
    type=options.duration,
    default="15m",
    metavar="TIME",
    help="How long a slot stays open after most of its cohort has moved past it.",
)
@monitoring_options
def gateway(
    broker: tuple[str, int] | None,
    cloud: str | None,
    forward: Literal["all", "totals"] | None,
    grace: int,
) -> None:
    """Run the gateway until Ctrl-C or SIGTERM, or look after it with a subcommand.

    \b
    hushmeter gateway --home town --broker 127.0.0.1:1883 --cloud http://127.0.0.1:8470
    hushmeter gateway --home town --gateway north --broker 127.0.0.1:1883
    """
    if click.get_current_context().invoked_subcommand:
        return
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        from hushmeter.embedded.endpoints import announced_url
        from hushmeter.private_files import warn_if_exposed
        from hushmeter_gateway.broker_route import recorded_broker
        from hushmeter_gateway.forwarder import set_forward
        from hushmeter_gateway.service import Service

        folders = named_home()
        with named_store() as store:
            if forward:
                set_forward(store, forward)
            forward, engine = store.settings().forward, store.deployment.engine
        if (engine, forward) == ("multikey", "totals"):
            say(_APART)
        warn_if_exposed(*folders.gateway.glob("*.key"), *folders.gateway.glob("*.token"))
        broker = broker or recorded_broker(folders.gateway)
        broker = broker or stack.enter_context(own_broker.run_broker(own_broker.DEFAULT_PORT))
        elsewhere = cloud or announced_url(folders.cloud) or folders.recorded_url
        url = stack.enter_context(folders.cloud_url(elsewhere))
        if not elsewhere and engine == "multikey":  # a request for consent must reach this cloud
            stack.enter_context(folders.announce(url))
        service = stack.enter_context(Service(folders.gateway, broker, url, grace=grace))
        stack.enter_context(monitored(folders.gateway, service))
        while not service.stopped.is_set():
            if service.ready.wait(0.1):
                say(f"The gateway is on {broker[0]}:{broker[1]}; it forwards {forward} to {url}")
                service.stopped.wait()


@gateway.command()
@click.argument("name")
@options.home_option(required=False)
@click.option(
    "--forward",
    type=click.Choice(["all", "totals"]),
    help="With `totals`, no single reading leaves it.  [default: as the main gateway does]",
)
def add(name: str, home: object, forward: Literal["all", "totals"] | None) -> None:
    """Add a gateway, with a folder, link keys and a cloud token of its own.

    Its cohorts are those that it is the first to enrol or import.

    \b
    hushmeter gateway add north --home town
    hushmeter enroll house-9 --cohort oak-lane --gateway north --home town
    """
    from hushmeter.embedded import secured_broker
    from hushmeter.embedded.gateways import add_gateway

    added = add_gateway(named_home(), name, forward)
    if added.broker.exists():
        secured_broker.lead_gateways(added)
        secured_broker.sync(added)
    say(f"Made {added.gateway}. Name it with --gateway {name}.")


@gateway.command("query")
@click.argument("listing", type=click.Choice(_LISTINGS), required=False)
@place_options
@options.format_option
def list_contents(listing: str | None, form: str) -> None:
    """List what the gateway holds. This needs no secret.

    With no listing named, a table shows the start of each, and JSON has all rows of all.

    \b
    hushmeter gateway query backlog --home town --format json
    """
    from hushmeter_gateway.listings import LISTINGS, list_rows

    with named_store() as store, store.transaction(write=False):
        names = [n for n in _LISTINGS if n != "products" or store.deployment.engine == "multikey"]
        if listing:
            rows = list(list_rows(store, listing))
            print_result(Result(list(LISTINGS[listing].columns), rows), form)
        elif form == "json":
            print_json(
                {"listing": name} | dict(zip(LISTINGS[name].columns, row, strict=True))
                for name in names
                for row in list_rows(store, name)
            )
        elif form == "csv":
            raise click.UsageError(f"CSV holds one listing: name one of {', '.join(names)}.")
        else:
            for name in names:
                rows = list(islice(list_rows(store, name), _OVERVIEW_ROWS + 1))
                click.secho(name, bold=True)
                print_result(Result(list(LISTINGS[name].columns), rows[:_OVERVIEW_ROWS]), form)
                more = len(rows) > _OVERVIEW_ROWS
                click.echo(f"... the rest: hushmeter gateway query {name}\n" if more else "")


@gateway.command()
@place_options
@click.option(
    "--before",
    type=click.DateTime(),
    required=True,
    metavar="TIME",
    help="In the deployment's zone, like 2013-03-01 or 2013-03-01T12:00:00.",
)
@click.option("--cohort", metavar="NAME", help="Without it, every cohort.")
def close(before: datetime, cohort: str | None) -> None:
    """Close the slots that wait for meters which will never report.

    \b
    hushmeter gateway close --before 2013-03-15 --cohort elm-street --home town
    """
    from hushmeter_gateway.closing import close_range

    with named_store() as store:
        end = int(before.replace(tzinfo=store.deployment.zone).timestamp())
        count = close_range(store, cohort, 0, end // store.deployment.interval)
    say(f"Closed {counted(count, 'slot')}. Their folds leave with the gateway's next batch.")


@gateway.command()
@place_options
@options.cloud_option
def resend(cloud: str | None) -> None:
    """Send the cloud again all that the gateway still keeps.

    This fills a restored cloud, and replaces its damaged records.

    \b
    hushmeter gateway resend --home town
    """
    from hushmeter_gateway import forwarder
    from hushmeter_gateway.desk import open_desk

    with (
        named_store() as store,
        named_home().cloud_url(cloud) as url,
        open_desk(store, url) as desk,
    ):
        forwarder.resend(store)
        desk.hand_off()
    say("The cloud has all that the gateway keeps.")


@gateway.command("confirm-clock")
@place_options
def confirm_clock() -> None:
    """Let meters follow a large jump of this machine's clock, for three hours.

    \b
    hushmeter gateway confirm-clock --home town
    """
    from hushmeter_gateway import desk

    with named_store() as store:
        desk.confirm_clock(store)
    say("For three hours, meters take the gateway's time however far it is from their own.")
