"""A process that keeps Flink warm between one `check` and the next. A user has at most one."""
