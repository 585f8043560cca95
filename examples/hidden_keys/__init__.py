"""One store, many hidden keys: Hamming distances between encrypted templates. See README.md."""
