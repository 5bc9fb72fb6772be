"""The methods of `Memory`, a file for each kind of work. Each imports what it alone needs, when called."""
