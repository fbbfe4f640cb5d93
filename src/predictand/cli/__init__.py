"""The `predictand` command."""
