from uams_hybrid.search.ranker import RECOMMENDED_MIN_RELEVANCE as RECOMMENDED_MIN_RELEVANCE  # MOVED
