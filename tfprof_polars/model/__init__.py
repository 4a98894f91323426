"""What the tables are, what names a profile, and what a user may ask of one."""
