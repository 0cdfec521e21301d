"""Coding agents: a command line out, a stream in, and the prompts between them."""

from towpath.agents.kinds import stop_signal
from towpath.agents.launching import launch
from towpath.agents.logs import readable
from towpath.agents.prompts import check_templates, render_prompt, warm_up
from towpath.agents.reader import Reader
from towpath.agents.request import CannotLaunch, Launch, Request

__all__ = [
    "CannotLaunch",
    "Launch",
    "Reader",
    "Request",
    "check_templates",
    "launch",
    "readable",
    "render_prompt",
    "stop_signal",
    "warm_up",
]
