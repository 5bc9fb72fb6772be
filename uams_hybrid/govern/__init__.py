"""The rules that every change must pass."""
