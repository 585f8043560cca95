"""From a file's bytes to rows of text cells, whatever holds them: text, a workbook or Parquet."""
