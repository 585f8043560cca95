"""Registers series: the operator's act, and for a secret one its supplier's."""
