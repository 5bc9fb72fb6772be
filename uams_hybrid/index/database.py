from uams_hybrid.index.searcher import Bm25Error as Bm25Error  # MOVED
