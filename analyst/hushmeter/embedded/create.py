"""Makes a deployment."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

from hushmeter.analyst import Analyst
from hushmeter.cloud_operator import Operator
from hushmeter.embedded.helper_folder import create_helper, introduce
from hushmeter.embedded.home import Home
from hushmeter.private_files import flush as flush
from hushmeter_cloud.folder import Cloud, Role
from hushmeter_cloud.policy import Policy
from hushmeter_core.channels import Channel, default_channel
from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import InputError
from hushmeter_core.master import MasterKey
from hushmeter_core.multikey.helper import Helper
from hushmeter_gateway.folder import create_gateway
from hushmeter_gateway.store import Forward, Settings


def require_vacant(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file: give a folder as the home")
    if Home(path).is_deployment:
        raise InputError(
            f"{path} holds a deployment already, or a folder named like one of its parties, and "
            "its keys are never replaced: give another home"
        )


def create_home(
    path: Path,
    master: MasterKey | Helper,
    *,
    interval: int,
    zone: ZoneInfo,
    policy: Policy,
    forward: Forward = "all",
    channels: Sequence[Channel] = (),
    passphrase: str | None = None,
) -> Home:
    """The parties' folders are made aside and then moved in, so a failure leaves nothing."""
    require_vacant(path)
    path.mkdir(parents=True, exist_ok=True)
    deployment = Deployment(master.public, interval, zone)
    if all(channel.name != "kwh" for channel in channels):
        channels = [default_channel("kwh", []), *channels]
    with tempfile.TemporaryDirectory(dir=path) as scratch:
        draft = Home(Path(scratch))
        cloud = Cloud.create(draft.cloud, deployment, policy, channels)
        settings = Settings(policy.min_cohort, forward)
        create_gateway(
            draft.gateway, deployment, settings, channels, cloud.issue_token(Role.GATEWAY)
        )
        Analyst.create(
            draft.analyst,
            deployment,
            master if isinstance(master, MasterKey) else None,
            statistics_token=cloud.issue_token(Role.STATISTICS),
            billing_token=cloud.issue_token(Role.BILLING),
            passphrase=passphrase,
        )
        if isinstance(master, Helper):
            create_helper(draft.helper, deployment, master, passphrase)
            introduce(draft.cloud, draft.helper)
        Operator.create(draft.operator, deployment, cloud.issue_token(Role.OPERATOR))
        folders = [folder.rename(path / folder.name) for folder in sorted(draft.path.iterdir())]
    for made in [path, *(p for folder in folders for p in (folder, *folder.iterdir()))]:
        flush(made)
    return Home(path)
