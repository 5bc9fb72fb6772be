from uams_hybrid.store.conversations import KIND as KIND  # MOVED
from uams_hybrid.store.conversations import Turn as Turn  # MOVED
from uams_hybrid.store.conversations import gap as gap  # MOVED
from uams_hybrid.store.conversations import inserted as inserted  # MOVED
from uams_hybrid.store.conversations import is_gap as is_gap  # MOVED
from uams_hybrid.store.conversations import turns as turns  # MOVED
from uams_hybrid.store.entries import add_turns as merge  # MOVED

__all__ = ["merge"]  # MOVED
