"""Knowledge bases: named collections of documents, kept as Markdown apart from the memories.

`api` has the operations. To `add` a document, `sources` gets its bytes and `convert` makes Markdown of them.
"""
