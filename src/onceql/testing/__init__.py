"""`test`: runs a job on given rows, and compares what it writes with what is expected."""
