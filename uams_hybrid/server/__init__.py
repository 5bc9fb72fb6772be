"""The HTTP face: `uams serve` and `uams ui`."""
