"""Tiered decay: how memories cool, and the summaries that stand for them."""
