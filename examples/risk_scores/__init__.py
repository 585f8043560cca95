"""Genetic risk scores on encrypted genotypes and weights (Barbosa, Catalano and Fiore, 7.2)."""
