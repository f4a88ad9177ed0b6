"""Finding a table's time columns, and from them its row order, gaps and sample period."""
