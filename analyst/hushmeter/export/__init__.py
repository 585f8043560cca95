"""A result as a table, CSV, JSON, a workbook, Arrow or pandas."""
