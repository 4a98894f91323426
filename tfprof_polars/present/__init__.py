"""Renderers for the terminal, text and HTML. They compute nothing."""
