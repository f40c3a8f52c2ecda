"""A sink like `blackhole` that leaves a checksum of its rows, so that the results of a timed run can be compared."""
