"""The stored tables, by topic: their columns, types and meaning. The views describe themselves, in sql/."""
