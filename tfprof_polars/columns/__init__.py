"""Array helpers, intervals, and the compiled passes. Nothing here knows what a profile is."""
