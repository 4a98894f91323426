"""Raw columns to tables. All knowledge of frameworks and vendors lives here."""
