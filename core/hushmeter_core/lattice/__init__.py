"""Packed BGV on Microsoft SEAL, for sums of higher degree. See docs/lattice.md."""
