"""The events of any format as neutral columns, and the links between them."""
