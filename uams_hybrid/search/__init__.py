"""From a query to ranked hits. `search.py` runs a search; `ranker.py` and `signals.py` score it."""
