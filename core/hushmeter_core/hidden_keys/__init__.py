"""Hamming distances on one store of records under many keys. See docs/hidden-keys.md."""
