from uams_hybrid.hooks.delivery import Local as Local  # MOVED
