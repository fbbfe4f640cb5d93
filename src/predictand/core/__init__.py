"""Statistics on plain arrays, batched over cells along the last axis."""
