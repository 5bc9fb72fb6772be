"""Find memories that contradict, repeat or fork each other. Nothing here changes a memory.

`finder` and `disputes` pick the pairs to compare. `judge` decides on a pair: it reads both texts as
`clauses`, with the help of `lexicon` and `quantities`, and applies `rules` to the closest ones. Detection
favours precision: it first asks whether two statements are about one thing, and then whether they disagree.
"""
