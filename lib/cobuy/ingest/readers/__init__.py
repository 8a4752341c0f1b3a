"""Files and tables as rows: one reader per format. Only `table` needs Spark."""
