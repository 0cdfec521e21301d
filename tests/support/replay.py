"""Scripted agents that speak as a built-in CLI does, by replaying its recorded streams."""

import json
from pathlib import Path

from tests.support.scratch import WRITES_ITS_FILE

STREAMS = Path(__file__).parents[1] / "agents" / "streams"

_FUNCTIONS = rf"""
play() {{ sed -n "${{2:-1,\$}}p" "{STREAMS}/$1.jsonl"; }}
say() {{ play claude-success 2 | sed "s/I will create the file./$1/"; }}
succeed() {{ play claude-success | sed "s/0\.00392/${{1:-0.00392}}/g"; }}
limited() {{ play claude-usage_limit_oauth | sed "s/1798174200/$1/"; exit 1; }}
work() {{ {WRITES_ITS_FILE}; }}
hang() {{ exec tail -f /dev/null; }}
first() {{ mkdir "$OUT/first-$TOWPATH_TASK" 2> /dev/null; }}
"""


def replaying(repo, body, config="", *, kind="claude", settings=""):
    """Make a script the agent `script`, of a built-in kind. It can call these:

    play STREAM [LINES]   print a recording, or lines of it such as 1,3
    say TEXT              a message of Claude's
    succeed [USD]         a whole run of Claude's, at this cost
    limited EPOCH         end as Claude does at a usage limit that lasts until then
    work, hang            write the task's file; never end
    first                 true once for each task
    """
    repo.agent(_FUNCTIONS + body, config, settings=f'kind = "{kind}"\n{settings}')


def twin(repo, name, *, kind="command", settings=""):
    """A config table for another agent that runs the same script, which finds its name in `$AGENT`."""
    command = json.dumps(["sh", str(repo.folder / "agent.sh")])
    return (
        f'[agents.{name}]\nkind = "{kind}"\ncommand = {command}\nenv = {{ AGENT = "{name}" }}\n{settings}\n'
    )
