"""The project: settings, URLs, and the processes that tie the apps together."""

__version__ = "0.1.0"
