"""One module for each public call, with its result."""
