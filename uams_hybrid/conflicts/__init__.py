"""Find memories that contradict, repeat or fork each other. Nothing here changes a memory.

`finder` and `disputes` pick the pairs to compare. `judge` decides on a pair: it reads both texts as
`clauses`, with the help of `lexicon` and `quantities`, and applies `rules` to the closest ones, and
`rewordings` to brief texts. Detection favours precision: it first asks whether two statements are about one
thing, and then whether they disagree.

`updates` tells whether a later statement replaces an earlier one: it reads both as `claims`, and applies
`replacements`.
"""
