from uams_hybrid.hooks.events import turns_of as turns_of  # MOVED
