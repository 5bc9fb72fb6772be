"""The files of a root: the only place where memory lives."""
