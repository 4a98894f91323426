"""Finding sources, and the layout, readers and writers of exports."""
