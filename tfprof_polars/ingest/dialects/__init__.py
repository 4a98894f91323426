"""Translates each dialect of trace JSON into the neutral vocabulary."""
