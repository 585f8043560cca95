"""The analyst's side of the lattice evaluator: keys, lifting, and opening its sums."""
