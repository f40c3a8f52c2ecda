"""`import`: scattered scripts, or a live catalog, into a project."""
