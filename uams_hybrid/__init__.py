"""One local memory for all your AI agents.

Names load on first use, so that starting the command line costs only what the command needs.
"""

__version__ = "0.4.0"

TYPE_CHECKING = False  # spares importing `typing`
if TYPE_CHECKING:
    from uams_hybrid.entry import Entry as Entry
    from uams_hybrid.errors import UamsError as UamsError
    from uams_hybrid.memory import Memory as Memory
    from uams_hybrid.search.hits import Hit as Hit
    from uams_hybrid.search.hits import SearchResult as SearchResult

_HOMES = {
    "Entry": "entry",
    "Hit": "search.hits",
    "Memory": "memory",
    "SearchResult": "search.hits",
    "UamsError": "errors",
}
__all__ = ["Entry", "Hit", "Memory", "SearchResult", "UamsError"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
