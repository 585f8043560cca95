"""What a store holds, and where."""

from hushmeter_cloud.compaction import has_leftovers
from hushmeter_cloud.lattice.cache import usage
from hushmeter_cloud.store import STORE_FILE, Store
from hushmeter_core.deployment import DAY
from hushmeter_core.pages import PAGE_SLOTS


def store_status(store: Store) -> dict[str, object]:
    def one(query: str) -> int | None:
        value: int | None = store.db.execute(query).fetchone()[0]
        return value

    def start_of(page: int | None) -> str | None:
        return store.deployment.time_of(page * PAGE_SLOTS).isoformat(" ") if page else None

    def age(seconds: int | None) -> str:
        return "forever" if seconds is None else f"{seconds // DAY}d"

    with store.transaction(write=False):
        settings = store.settings()
        files = [store.folder / name for name in (STORE_FILE, f"{STORE_FILE}-wal")]
        lattice_blocks, lattice_bytes = usage(store)
        return {
            "meters": one("SELECT coalesce(sum(meters), 0) FROM cohort_sizes"),
            "erased_meters": one("SELECT count(*) FROM erased"),
            "data_from": start_of(one("SELECT min(page) FROM pages")),
            "data_until": start_of(one("SELECT max(page) + 1 FROM pages")),
            "fresh_blocks": one("SELECT count(*) FROM blocks"),
            "sqlite_bytes": sum(file.stat().st_size for file in files if file.exists()),
            "segments": one("SELECT count(*) FROM segments"),
            "a_bytes": one("SELECT coalesce(sum(a_bytes), 0) FROM segments"),
            "beta_bytes": one("SELECT coalesce(sum(beta_bytes), 0) FROM segments"),
            "lattice_blocks": lattice_blocks,
            "lattice_bytes": lattice_bytes,
            "location": store.url_of(settings.location),
            "keep_betas": age(settings.keep_betas),
            "keep_days": age(settings.keep_days),
            "betas_dropped_before": start_of(settings.betas_from),
            "days_dropped_before": start_of(settings.days_from),
            "deletions_pending": has_leftovers(store),
        }
