"""A result as a plot, on a terminal or in a picture."""
