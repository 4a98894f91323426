"""The views and checkers, one to a file."""
