"""Runs the core over tiles of cells and blocks of samples, on all cores."""
