"""Ageing: sort memories into hot, warm and cold tiers, and summarize the cooler ones in digests.

`run` plans and writes the digests. `summarizer` makes their lines out of the `pieces` of each text.
"""
