"""One local memory for all your AI agents."""

__version__ = "0.3.0"
