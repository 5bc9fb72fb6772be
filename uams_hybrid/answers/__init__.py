"""From plain words to memories and back: extraction, the easy write, and answers with citations."""
