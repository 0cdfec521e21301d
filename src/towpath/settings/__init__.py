"""Config files in, a checked `Config` out."""

from towpath.settings.durations import parse_duration
from towpath.settings.load import config_files, load_config

__all__ = ["config_files", "load_config", "parse_duration"]
