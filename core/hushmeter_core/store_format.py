"""The header that every SQLite store carries, and the statements that lay one out.

Core opens nothing: a party runs these statements and hands back what it read.
"""

from dataclasses import dataclass

from hushmeter_core.deployment import Deployment
from hushmeter_core.errors import FormatError, WrongKeyError

READ_HEADER = "SELECT kind, format, key_id, interval FROM store"
# FULL makes a commit reach the disk before it returns; receipts rely on that.
OPEN_SCRIPT = "PRAGMA synchronous = FULL; PRAGMA busy_timeout = 60000; PRAGMA secure_delete = FAST;"


@dataclass(frozen=True)
class StoreFormat:
    kind: str
    version: int
    schema: str

    def creation_script(self, deployment: Deployment) -> str:
        return f"""
            PRAGMA journal_mode = WAL;
            BEGIN IMMEDIATE;
            CREATE TABLE store (kind TEXT, format INTEGER, key_id BLOB, interval INTEGER);
            INSERT INTO store VALUES ('{self.kind}', {self.version},
                x'{deployment.key_id.hex()}', {deployment.interval});
            {self.schema}
            COMMIT;
        """

    def unreadable(self, path: object, cause: Exception) -> FormatError:
        return FormatError(
            f"cannot use {path} as the {self.kind} store ({cause}): check its permissions and the "
            "disk's space, or restore it from a backup"
        )

    def check(self, header: tuple[str, int, bytes, int] | None, deployment: Deployment) -> None:
        if header is None or header[0] != self.kind:
            raise FormatError(f"the file is not a {self.kind} store: restore it from a backup")
        _, version, key_id, interval = header
        if version != self.version:
            raise FormatError(
                f"the {self.kind} store has format {version}, and this hushmeter reads format "
                f"{self.version}: upgrade hushmeter"
            )
        if key_id != deployment.key_id:
            raise WrongKeyError(
                f"the {self.kind} store belongs to master key {key_id.hex()}, but the "
                f"deployment.json beside it to {deployment.key_id.hex()}: put back the matching one"
            )
        if interval != deployment.interval:
            raise FormatError(
                f"the {self.kind} store has slots of {interval} s, but deployment.json says "
                f"{deployment.interval} s: put the interval back, since it is fixed for good"
            )
