"""`lineage`: what the planner says of where rows and values come from."""
