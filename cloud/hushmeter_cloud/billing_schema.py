"""The store's tables for series and bills."""

# A public value is stored as a lean ciphertext with no mask, under a seed id of zeros.
SERIES_SCHEMA = """
    CREATE TABLE series (name TEXT PRIMARY KEY, record BLOB NOT NULL);
    CREATE TABLE series_seeds (id BLOB PRIMARY KEY, name TEXT NOT NULL, record BLOB NOT NULL);
    CREATE TABLE series_blocks (
        name TEXT NOT NULL, page INTEGER NOT NULL, seed BLOB NOT NULL, present INTEGER NOT NULL,
        a BLOB NOT NULL, beta BLOB);
    CREATE INDEX series_blocks_by_page ON series_blocks (name, page);
"""
BILLING_SCHEMA = """
    CREATE TABLE periods (name TEXT PRIMARY KEY, record BLOB NOT NULL);
    CREATE TABLE assignments (meter TEXT PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE bills (
        period TEXT NOT NULL, meter TEXT NOT NULL, record BLOB NOT NULL,
        PRIMARY KEY (period, meter));
"""
