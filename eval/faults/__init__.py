"""The fault harness. See docs/durability.md."""
