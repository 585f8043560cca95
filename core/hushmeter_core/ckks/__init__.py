"""Approximate arithmetic on real vectors: RNS-CKKS on Microsoft SEAL. See docs/ckks.md."""
