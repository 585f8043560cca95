"""The layouts in which readings come. Each is a function that gives a `Batch`."""
