"""Ageing: sort memories into hot, warm and cold tiers, and summarize the cooler ones in digests.

`plan` decides what changes and `run` writes it. `summarizer` makes the summaries, out of `pieces` that it
weighs by their `keywords`.
"""
