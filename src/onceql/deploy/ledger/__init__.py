"""The ledger in an environment: its records, what the servers add to them, and undoing deployments."""
