"""Bytes to raw columns. Nothing here knows what the events mean."""
