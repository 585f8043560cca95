"""Stores a fold if it fits those of its slots: together they must count each meter once."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from hushmeter_cloud.store import Store
from hushmeter_core.blocks import Block
from hushmeter_core.errors import FormatError
from hushmeter_core.folds import FOLD_COLUMNS, Fold, read_members, settle
from hushmeter_core.records import DamagedError

_UNKNOWN_MEMBER = "fold with an unknown or doubled member"
_TWICE = "meter folded twice"
_NOTHING_TO_CORRECT = "correction of a reading that the cloud lacks"

_Label = tuple[bytes, int]  # seed, revision


class FoldIntake:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._owners = cache(store.seed_owners)
        self.changed: set[tuple[str, int]] = set()  # cohort and page

    def add(self, fold: Fold) -> str | None:
        """Return the cause, if the fold is refused."""
        if not self._has_sound_members(fold):
            return _UNKNOWN_MEMBER
        parts = [fold]
        if fold.owed:
            if (owed := self._owed(fold)) is None:
                return _NOTHING_TO_CORRECT
            parts = settle(self._store.deployment.public, fold, owed)
        return next(filter(None, map(self._add_settled, parts)), None)

    def _has_sound_members(self, fold: Fold) -> bool:
        """Each is the cohort's, comes once, and replaces at most one lower revision of its own."""
        owners = self._owners(fold.cohort)
        seen: dict[str | None, int] = defaultdict(int)
        added: dict[str | None, list[tuple[int, int]]] = defaultdict(list)
        for seed, revision, slots in read_members(fold.members):
            meter = owners.get(seed)
            if meter is None or seen[meter] & slots:
                return False
            seen[meter] |= slots
            added[meter].append((revision, slots))
        for seed, revision, slots in read_members(fold.replaced + fold.owed):
            meter = owners.get(seed)
            if slots & ~seen[meter] or any(r <= revision and s & slots for r, s in added[meter]):
                return False
            seen[meter] &= ~slots
        return True

    def _owed(self, fold: Fold) -> list[Block] | None:
        labels, owners = read_members(fold.owed), self._owners(fold.cohort)
        meters, page = {owners[seed] for seed, *_ in labels}, range(fold.page, fold.page + 1)
        stored: dict[_Label, list[Block]] = defaultdict(list)
        try:
            for block in self._store.blocks(
                fold.cohort, fold.channel, page, meters, with_beta=True
            ):
                stored[block.seed, block.revision].append(block)
        except FormatError:
            return None
        found = []
        for seed, revision, slots in labels:
            parts = [block.only(slots) for block in stored[seed, revision] if block.present & slots]
            if sum(part.present for part in parts) != slots:
                return None
            found += parts
        return found

    def _add_settled(self, fold: Fold) -> str | None:
        row = fold.to_row(self._store.key_id)
        intact: dict[int, Fold] = {}
        mends, any_damaged = None, False
        for number, *stored in self._store.db.execute(
            f"""SELECT id, {FOLD_COLUMNS} FROM folds
                WHERE cohort = ? AND channel = ? AND page = ? AND present & ? != 0 ORDER BY id""",
            row[:4],
        ).fetchall():
            if tuple(stored) == row:
                return None
            try:
                intact[number] = Fold.from_row(self._store.key_id, tuple(stored))
            except DamagedError:
                alike = stored[3] == fold.present and len(stored[4]) == len(row[4])
                # A resend comes in order, so it mends the first damaged fold that it can follow.
                if mends is None and alike and not self._misfit([*intact.values()], fold):
                    mends = number
                any_damaged = True
        if mends is None and (cause := self._misfit([*intact.values()], fold)):
            # What a damaged fold held is unknown. A resend mends it, and then brings this one.
            return "fold after a damaged one" if any_damaged else cause
        self._store.db.execute(
            f"INSERT OR REPLACE INTO folds (id, {FOLD_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)",
            (mends, *row),
        )
        self.changed.add((fold.cohort, fold.page))
        return None

    def _misfit(self, earlier: Sequence[Fold], fold: Fold) -> str | None:
        """What `fold` replaces must stand in the earlier folds, and its other members must not."""
        if not earlier and not fold.replaced:
            return None
        owners = self._owners(fold.cohort)
        standing: dict[_Label, int] = defaultdict(int)
        for other in earlier:
            for seed, revision, slots in read_members(other.replaced):
                standing[seed, revision] &= ~slots
            for seed, revision, slots in read_members(other.members):
                standing[seed, revision] |= slots
        for seed, revision, slots in read_members(fold.replaced):
            if slots & ~standing[seed, revision]:
                return _NOTHING_TO_CORRECT
            standing[seed, revision] &= ~slots
        counted: dict[str | None, int] = defaultdict(int)
        for (seed, _), slots in standing.items():
            counted[owners.get(seed)] |= slots
        twice = any(counted[owners[seed]] & slots for seed, _, slots in read_members(fold.members))
        return _TWICE if twice else None
