"""XLA's compiled programs, HloProto messages, as columns."""
