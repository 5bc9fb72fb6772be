from uams_hybrid.sessions.turns import split_by_sender as prompt_lines  # MOVED

__all__ = ["prompt_lines"]  # MOVED
