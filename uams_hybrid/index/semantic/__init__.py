"""Search by meaning. `client.py` and `erasure.py` run in the caller; the engine runs in the model worker."""
