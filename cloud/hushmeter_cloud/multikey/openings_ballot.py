"""One request for the homes' consent: who has given which shares, and who will not."""

import secrets
from collections.abc import Mapping, Sequence

from gmpy2 import mpz

from hushmeter_cloud.multikey.home_keys import HomeKey
from hushmeter_core.errors import FormatError
from hushmeter_core.multikey.bcp import Ciphertext
from hushmeter_core.multikey.consent import Locked
from hushmeter_core.multikey.petitions import Asked, Canvass, Obstacle, Reply, Signed


class Ballot:
    """Shares are kept in memory only, and dropped as soon as one home stands in the way."""

    def __init__(
        self,
        locked: Sequence[Locked],
        voters: Mapping[str, HomeKey],
        obstacles: Mapping[str, Obstacle],
    ) -> None:
        self.obstacles = dict(obstacles)
        self._locked, self._voters = locked, voters
        self._requests = [
            Signed(secrets.token_bytes(16), each.request.a, each.request.signature)
            for each in locked
        ]
        self.request_ids = [request.id for request in self._requests]
        self._given = dict.fromkeys(voters, 0)
        self._shares: list[list[mpz]] = [[] for _ in locked]

    @property
    def awaited(self) -> list[str]:
        needed = len(self._wanted)
        return [m for m, given in self._given.items() if given < needed and m not in self.obstacles]

    @property
    def _wanted(self) -> list[Signed]:
        """Once nothing can open, one answer from each is enough to name all that stand against."""
        return self._requests[:1] if self.obstacles else self._requests

    def canvass(self, gateway: str) -> Canvass | None:
        own = [meter for meter in self.awaited if self._voters[meter].gateway == gateway]
        if not own:
            return None
        asked = [Asked(meter, self._voters[meter].seed, self._given[meter]) for meter in own]
        request = self._locked[0].request
        return Canvass(request.opening, request.question, request.key, self._wanted, asked)

    def count(self, gateway: str, reply: Reply) -> None:
        """Repeats, and replies for another gateway's meters, are passed over."""
        voter, pack = self._voters.get(reply.meter), self.request_ids.index(reply.request)
        if not voter or voter.gateway != gateway or reply.meter in self.obstacles:
            return
        if pack != self._given[reply.meter]:
            return
        if reply.obstacle:
            self.obstacles[reply.meter] = reply.obstacle
        else:
            try:
                self._shares[pack].append(voter.key.group.unpack(reply.share))
                self._given[reply.meter] += 1
            except FormatError:
                self.obstacles[reply.meter] = Obstacle.DAMAGED
        if self.obstacles:
            self._shares = [[] for _ in self._locked]

    def close(self) -> list[list[Ciphertext]]:
        """Each pack under each reader's key, or none if there are `obstacles` by now."""
        self.obstacles |= dict.fromkeys(self.awaited, Obstacle.SILENT)
        shares, self._shares = self._shares, []
        if self.obstacles:
            return []
        return [each.unlock(own) for each, own in zip(self._locked, shares, strict=True)]
