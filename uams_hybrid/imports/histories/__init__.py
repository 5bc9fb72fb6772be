"""Reading the past sessions of agents and chat services, and the memories of other programs.

A reader for each program gives `Session`s, whose steps become turns just as a hook's events do. `formats`
tells which reader a file needs, and where the programs keep their files. No maker promises a stable format,
so a reader passes over whatever it does not understand.
"""
