"""SQL. The planner asks the cloud for sums, and DuckDB works out everything that is public."""
