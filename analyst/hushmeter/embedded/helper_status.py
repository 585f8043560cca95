"""What `status` says of the helper: at its own host, and as the cloud reaches it."""

from collections.abc import Iterator
from pathlib import Path

from hushmeter.embedded.endpoints import announced_url
from hushmeter.embedded.home import Home
from hushmeter.export.text import counted
from hushmeter.monitoring.report import Topic
from hushmeter_core.errors import HushmeterError
from hushmeter_helper.credentials import Credentials
from hushmeter_helper.folder import open_folder

_ON_DEMAND = "it starts in this home when a query needs it"


def helper_topics(folder: Path) -> Iterator[Topic]:
    open_folder(folder)
    url, embedded = announced_url(folder), Home(folder.parent).cloud.exists()
    idle = _ON_DEMAND if embedded else "it does not run: start it with `hushmeter helper`"
    yield Topic("server", f"it runs at {url}" if url else idle, not (url or embedded), {"url": url})
    active = [known.name for known in Credentials.read(folder).active]
    text = f"{counted(len(active), 'credential')}: {', '.join(active)}"
    none = "none, so no query can be answered: run `hushmeter helper approve`"
    yield Topic("credentials", text if active else none, not active, {"active": len(active)})


def link_topic(home: Home) -> Topic:
    """An empty request, which tries address, certificate, deployment and token."""
    if home.helper.exists() and not announced_url(home.helper):
        return Topic("helper", _ON_DEMAND, figures={"reachable": None})
    with home.open_cloud() as cloud, cloud.open_helper() as helper:
        try:
            helper.greet()
        except HushmeterError as error:
            return Topic("helper", str(error), True, {"reachable": False})
    return Topic("helper", "it answers, and takes this cloud's token", figures={"reachable": True})
