from uams_hybrid.imports.loop import Destination as Destination  # MOVED
