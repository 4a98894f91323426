"""The steps of a timeline, and where their time goes."""
