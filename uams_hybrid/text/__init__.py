"""Everything that works on plain text and knows nothing of memories: words, sentences, dates, credentials."""
