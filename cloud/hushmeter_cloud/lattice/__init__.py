"""Evaluates a plan's products on lifted lattice blocks. See docs/scaling.md."""
