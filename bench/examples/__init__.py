"""The examples, each beside its paper's figure."""
