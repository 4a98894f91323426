"""Which events are ops, and the time that is each one's own."""
