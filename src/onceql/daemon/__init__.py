"""The process that keeps a project and Flink warm from one command to the next."""
