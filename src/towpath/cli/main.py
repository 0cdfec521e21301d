"""The `towpath` command: its subcommands, and how an error becomes a message and an exit code."""

import io
import os
import sys
import tempfile
import traceback

import click

from towpath import TowpathError
from towpath.cli import control, looking, running
from towpath.cli.common import complain, locating

_INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="towpath", message="towpath %(version)s")
@locating
def towpath() -> None:
    """Run coding agents over a plan, unattended, and land only work that passes.

    \b
    Try it with no model:  towpath demo
    Run a plan:            towpath run plan.md --agent claude --suite 'pytest -q'
    """


for _module in (running, looking, control):
    for _command in _module.COMMANDS:
        towpath.add_command(_command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.exit(_run())


def _run() -> int:
    try:
        return int(towpath.main(prog_name="towpath", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except TowpathError as error:
        complain(f"towpath: {error}")
        return error.exit_code
    except OSError as error:
        complain(f"towpath: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
        return 1
    except Exception as error:  # noqa: BLE001 - a bug is reported in a line, with its details in a file
        handle, path = tempfile.mkstemp(prefix="towpath-bug-", suffix=".txt")
        with os.fdopen(handle, "w") as file:
            traceback.print_exception(error, file=file)
        complain(f"towpath has met a bug: {error!r}\n  Your work is safe. Please report it, with {path}")
        return 1
