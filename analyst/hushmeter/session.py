"""What a connection keeps open: the analyst, its databases, and any cloud that it started."""

import os
import weakref
from contextlib import ExitStack
from decimal import Decimal
from typing import TYPE_CHECKING, Literal, Self, get_args

from hushmeter_core.errors import InputError

if TYPE_CHECKING:
    from hushmeter.analyst import Analyst
    from hushmeter.sql.databases import Databases

Epsilon = float | Decimal | None
Evaluator = Literal["auto", "joye-libert", "lattice"]
EVALUATORS = get_args(Evaluator)


class Session:
    def __init__(self, home: str | os.PathLike[str] | None, cloud: str | None) -> None:
        # Imported here, so that `hushmeter gateway` and `hushmeter cloud` never load decryption.
        from hushmeter.analyst import Analyst
        from hushmeter.embedded.home import Home

        self._home = Home.find(home)
        with ExitStack() as stack:
            self._url = cloud or stack.enter_context(self._home.cloud_url())
            self._analyst = stack.enter_context(Analyst(self._home.analyst, self._url))
            self._resources = stack.pop_all()
        self._close = weakref.finalize(self, self._resources.close)
        self._databases: Databases | None = None

    def _open_databases(self) -> "Databases":
        from hushmeter.sql.databases import Databases

        if self._databases is None:
            self._databases = Databases(self._analyst.deployment.zone.key)
            self._resources.callback(self._databases.close)
        return self._databases

    def _open_analyst(self) -> "Analyst":
        if not self._close.alive:
            raise InputError("the connection is closed: connect again")
        return self._analyst

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
