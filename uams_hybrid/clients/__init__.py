"""Connecting agent clients to the memory, and checking that they still are."""
