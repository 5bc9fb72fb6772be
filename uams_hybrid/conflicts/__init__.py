"""Finding memories that contradict, repeat, override or fork from each other."""
