"""YARN, through Flink's own client for it."""
