"""The figures behind each command."""
