"""The cloud's side of the multi-key engine."""
