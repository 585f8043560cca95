"""Decides whether a chain of relaying meters is stored: whole, or not at all."""

import hmac
import time
from collections.abc import Sequence
from typing import NamedTuple

from gmpy2 import mpz

from hushmeter_core.blocks import A_BYTES, Block
from hushmeter_core.errors import FormatError
from hushmeter_core.frames import FrameError, Status
from hushmeter_core.multikey.bcp import Ciphertext, product_key
from hushmeter_core.multikey.chains import Token, hop_tag
from hushmeter_core.pages import PAGE_LIMIT, PAGE_SLOTS
from hushmeter_gateway.multikey.chain_records import record_chain
from hushmeter_gateway.multikey.products import Products
from hushmeter_gateway.registry import Registry
from hushmeter_gateway.senders import Sender, Senders
from hushmeter_gateway.shelf import Shelf
from hushmeter_gateway.store import Store

PATIENCE_SECONDS = 600.0  # twice a meter's longest wait between reconnections


class ChainError(Exception):
    """Why a chain is invalid, in the words under which that is counted."""


class UnknownSeedError(ChainError):
    """A true hop's enrolment is still on its way, or a restore has lost it."""


class Patience:
    """A chain with no receipt comes again, but holds up the journal of the meter that sends it."""

    def __init__(self) -> None:
        self.now = time.monotonic()
        self._since: dict[str, float] = {}

    def lasts(self, meter: str) -> bool:
        return self.now - self._since.setdefault(meter, self.now) < PATIENCE_SECONDS

    def renew(self, meter: str) -> None:
        self._since.pop(meter, None)


class Chain(NamedTuple):
    """A token that has been checked."""

    token: Token
    cohort: str
    hops: list[Sender]
    sums: list[Ciphertext]


class Chains:
    def __init__(self, store: Store, senders: Senders, products: Products) -> None:
        self._store = store
        self._senders = senders
        self._products = products
        self._parameters = store.deployment.parameters

    def check(self, sender: Sender, slot: int, data: bytes) -> Chain:
        try:
            token = Token.unpack(data, self._parameters.group.width)
            key = self._parameters.key(token.key)
            sums = [key.unpack(packed) for _, packed in token.sums]
        except FormatError:
            raise ChainError("malformed") from None
        page, declared = slot // PAGE_SLOTS, {c.id for c in Registry(self._store).channels()}
        if token.slot != slot or page >= PAGE_LIMIT:
            raise ChainError("malformed")
        if token.channels != sorted(declared.intersection(token.channels)):
            raise ChainError("undeclared channel")
        hops = [self._hop(token, number) for number in range(len(token.hops))]
        cohort = sender.placement.at(page)
        if len({hop.meter for hop in hops}) != len(hops):
            raise ChainError("a meter twice")
        if any(hop.placement.at(page) != cohort for hop in hops):
            raise ChainError("several cohorts")
        try:
            keys = [self._parameters.key(self._products.key_of(hop.seed)) for hop in token.hops]
        except FormatError:
            raise ChainError("a hop's key is damaged") from None
        if product_key(keys) != key:
            raise ChainError("not under its hops' keys")
        return Chain(token, cohort, hops, sums)

    def take(self, sender: Sender, chain: Chain, sums: Sequence[bytes], shelf: Shelf) -> Status:
        """`sums` are the chain's, with the gateway's key added."""
        for hop in chain.hops:
            self._senders.file(hop.meter, shelf)
        channels = [
            self._blocks(chain, channel, total)
            for channel, total in zip(chain.token.channels, sums, strict=True)
        ]
        verdicts = [(block, shelf.judge(block)) for blocks in channels for block in blocks]
        if any(verdict.conflicting and block.meter == sender.meter for block, verdict in verdicts):
            return Status.CONFLICT
        if not any(v.fresh or v.conflicting or v.covered for _, v in verdicts):
            return Status.STORED
        if not all(verdict.fresh and not shelf.holds(block) for block, verdict in verdicts):
            return Status.COVERED
        if any(own.seed != hop.seed for own, hop in zip(chain.hops, chain.token.hops, strict=True)):
            raise ChainError("retired seed")
        for blocks in channels:
            record_chain(self._store, blocks)
            for block in blocks:
                shelf.add(block, private=True)
        for hop in chain.hops:
            hop.mark = max(hop.mark, chain.token.slot + 1)
            hop.horizon = max(hop.horizon, hop.mark)
        return Status.STORED

    def _hop(self, token: Token, number: int) -> Sender:
        hop, earlier = token.hops[number], token.hops[:number]
        try:
            sender = self._senders.find(hop.meter_id)
            links = self._senders.links_of(sender)
        except FrameError as error:
            raise ChainError(error.cause) from None
        tags = (hop_tag(link, hop.seed, token.slot, token.channels, earlier) for link in links)
        if not any(hmac.compare_digest(tag, hop.tag) for tag in tags):
            raise ChainError("forged hop")
        if not Registry(self._store).firmware_seed(sender.meter, hop.seed):
            raise UnknownSeedError("unknown seed")
        return sender

    def _blocks(self, chain: Chain, channel: int, total: bytes) -> list[Block]:
        group, (page, offset) = self._parameters.group, divmod(chain.token.slot, PAGE_SLOTS)
        neutral = total[: group.width] + 2 * group.pack(mpz(1))
        betas = [total, *[neutral] * (len(chain.hops) - 1)]
        label = (chain.cohort, channel, page)
        return [
            Block(own.meter, *label, hop.seed, 0, 1 << offset, bytes(A_BYTES), beta)
            for own, hop, beta in zip(chain.hops, chain.token.hops, betas, strict=True)
        ]
