from uams_hybrid.sessions.current_work import current_work as standing  # MOVED

__all__ = ["standing"]  # MOVED
