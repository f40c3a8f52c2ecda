"""The state store: snapshots, deployments, batch runs and the ledger."""
