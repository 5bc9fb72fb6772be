"""Changing what is stored: writing, curating, deleting and restoring, with their rules and their record."""
