"""The store's tables for series and bills."""

SERIES_SCHEMA = ""
BILLING_SCHEMA = ""
