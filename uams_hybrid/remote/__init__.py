"""The client of `uams serve`. It needs only the standard library."""
