"""Knowledge bases: named collections of documents, kept as Markdown apart from the memories.

`add` gets a document's bytes from `sources` and has `convert` turn them into Markdown. `bases` has all other
operations.
"""
