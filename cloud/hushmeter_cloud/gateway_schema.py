"""The store's tables for gateways."""

GATEWAY_SCHEMA = ""
