"""Compiled loops that only accumulate. Importing one of them imports numba."""
