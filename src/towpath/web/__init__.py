"""The dashboard: pages rendered from the public API, served to this machine only."""

from towpath.web.server import serve

__all__ = ["serve"]
