"""Benchmarks. Each checks its answers; docs/performance.md has the figures."""
