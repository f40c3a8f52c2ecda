"""Flink's REST API, which is the same on every kind of cluster."""
