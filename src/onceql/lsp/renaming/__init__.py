"""Renames a table or a column in every file, or refuses with a reason."""
