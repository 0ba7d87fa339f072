"""The hot loops, compiled by numba. They take and fill plain arrays, and release the GIL."""
