"""Knowledge bases: documents that are kept as Markdown, and searched apart from the memories."""
