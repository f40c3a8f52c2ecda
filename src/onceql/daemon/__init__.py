"""The process that keeps a project and Flink warm from one command to the next.

Every command imports `client`, so that and what it imports use little but the standard library.
"""
