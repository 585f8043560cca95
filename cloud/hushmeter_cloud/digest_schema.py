"""The store's tables for roll-ups and moments. A change to a page drops those that cover it."""

_FORGET = """
    DELETE FROM rollups WHERE cohort = {row}.cohort
        AND first_page <= {row}.page AND end_page > {row}.page;
    DELETE FROM moments WHERE cohort = {row}.cohort
        AND first_slot BETWEEN {row}.page * 48 - 2880 AND {row}.page * 48 + 47
        AND end_slot > {row}.page * 48;
"""  # No day has more slots than two have minutes.

DIGEST_SCHEMA = f"""
    CREATE TABLE rollups (
        id INTEGER PRIMARY KEY, cohort TEXT NOT NULL, first_page INTEGER NOT NULL,
        end_page INTEGER NOT NULL, rules TEXT NOT NULL, has_powers INTEGER NOT NULL,
        record BLOB NOT NULL, UNIQUE (cohort, first_page));
    CREATE TABLE rollup_parts (
        rollup INTEGER NOT NULL, number INTEGER NOT NULL, record BLOB NOT NULL,
        PRIMARY KEY (rollup, number));
    CREATE TRIGGER rollup_dropped AFTER DELETE ON rollups
        BEGIN DELETE FROM rollup_parts WHERE rollup = old.id; END;
    CREATE TABLE moments (
        cohort TEXT NOT NULL, first_slot INTEGER NOT NULL, end_slot INTEGER NOT NULL,
        rules TEXT NOT NULL, record BLOB NOT NULL, PRIMARY KEY (cohort, first_slot, rules));
    CREATE TRIGGER page_added AFTER INSERT ON pages BEGIN {_FORGET.format(row="new")} END;
    CREATE TRIGGER page_changed AFTER UPDATE OF version ON pages
        BEGIN {_FORGET.format(row="new")} END;
    CREATE TRIGGER page_dropped AFTER DELETE ON pages BEGIN {_FORGET.format(row="old")} END;
"""
