"""Everything derived from the files: catalog, BM25 and vectors."""
