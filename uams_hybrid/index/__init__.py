"""Everything derived from the files: the SQLite catalog, the BM25 index and the vectors. All SQL is here."""
