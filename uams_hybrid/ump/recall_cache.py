from uams_hybrid.ump.recall import ScopeFilter as Wanted  # MOVED

__all__ = ["Wanted"]
