"""The tables that only a multi-key gateway's store has."""

# A product's `version` counts over the whole gateway, so it names one roster in any cohort.
# `members` and `seeds` are seed ids, end to end. A product's first member is in `own_keys`.
SCHEMA = """
    CREATE TABLE own_keys (id BLOB PRIMARY KEY, record BLOB NOT NULL);
    CREATE TABLE products (
        version INTEGER PRIMARY KEY, cohort TEXT NOT NULL, published INTEGER NOT NULL,
        key BLOB NOT NULL, members BLOB NOT NULL);
    CREATE INDEX products_by_cohort ON products (cohort);
    CREATE INDEX products_by_key ON products (key);
    CREATE TABLE chains (
        cohort TEXT NOT NULL, page INTEGER NOT NULL, channel INTEGER NOT NULL,
        present INTEGER NOT NULL, seeds BLOB NOT NULL);
    CREATE INDEX chains_by_cohort ON chains (cohort, page);
"""

_SEED_ID_BYTES = 8


def seed_ids(column: bytes) -> tuple[bytes, ...]:
    return tuple(column[at : at + _SEED_ID_BYTES] for at in range(0, len(column), _SEED_ID_BYTES))
