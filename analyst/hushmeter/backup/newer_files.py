"""Which of a replaced folder's files outlast a restore: keys, tokens, certificates and settings."""

import json
import shutil
from collections.abc import Container
from datetime import datetime
from pathlib import Path

from hushmeter.backup.archive import make_private_folders
from hushmeter.backup.folders import deployment_of, files_in, is_database, require_unmixed
from hushmeter.checks.files import is_secret
from hushmeter.rotation import is_news
from hushmeter_core.deployment import FILE_NAME
from hushmeter_core.errors import HushmeterError

_SETTINGS = (".json", ".key", ".token", ".pem", ".crt", ".bin", ".hex", ".accounts", ".request")


def keep_newer_files(
    party: str, newer: Path, draft: Path, since: datetime, unfit: Container[str]
) -> list[str]:
    """Copies into the draft what it lacks, and what was changed since and is intact."""
    kept = []
    for name, path in files_in(newer):
        if is_database(path) or path.suffix == ".parquet" or name in unfit:
            continue
        try:
            if not _outlasts(name, path, draft, since):
                continue
            require_unmixed(party, name, path)
            is_secret(path, path.read_bytes(), deployment_of(draft))
            if path.suffix == ".json":
                json.loads(path.read_bytes())
        except (HushmeterError, ValueError, RecursionError):
            continue
        make_private_folders((draft / name).parent)
        shutil.copy2(path, draft / name)
        (draft / name).chmod(0o600)
        kept.append(name)
    return kept


def _outlasts(name: str, path: Path, draft: Path, since: datetime) -> bool:
    own = draft / name
    if not own.exists():
        return True
    if name == FILE_NAME:
        return (offered := deployment_of(path.parent)) is not None and is_news(draft, offered)
    if name == "gateway.key":  # it only ever gains roots
        return path.stat().st_size > own.stat().st_size
    # A master secret never changes, and the backup's may be wanted for its passphrase.
    if name.startswith(("master", "helper.key")) or not name.endswith(_SETTINGS):
        return False
    return path.stat().st_mtime > since.timestamp() and path.read_bytes() != own.read_bytes()
