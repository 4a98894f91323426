"""Which profiles there are, and where each table's rows come from."""
