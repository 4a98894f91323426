"""HTML pages. Each is one file that fetches nothing: its style, its scripts and plotly.js are inlined."""
