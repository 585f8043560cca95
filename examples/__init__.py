"""The papers' other applications. Each is a command: `python -m examples.NAME --help`."""
