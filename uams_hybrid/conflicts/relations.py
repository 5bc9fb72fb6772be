from uams_hybrid.conflicts.finder import all_forks as all_forks  # MOVED
