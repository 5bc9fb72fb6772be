"""Search by meaning. `session` and `link` run in the caller; the rest runs in the model worker."""
