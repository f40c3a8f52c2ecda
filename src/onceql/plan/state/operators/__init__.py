"""For each kind of stateful node: what makes it the operator that it is, and what it puts out."""
