"""The subcommand that lends this machine to a supervisor elsewhere."""

import click

import towpath
from towpath.cli.common import locating, say


@click.command(epilog="Example: towpath worker --address temporal.example.com:7233 --label linux --slots 4")
@click.option("--address", required=True, metavar="HOST:PORT", help="The Temporal server.")
@click.option(
    "--label", default="default", show_default=True, metavar="L", help="Take the jobs with this label."
)
@click.option("--slots", default=3, show_default=True, metavar="N", help="Run this many jobs at once.")
@locating
def worker(address: str, label: str, slots: int) -> None:
    """Run jobs for a supervisor elsewhere, until Ctrl-C.

    It needs no checkout and no config. It clones from the supervisor's remote, and uses the agents and logins of
    this machine.
    """
    towpath.run_worker(address, label, slots, say)


COMMANDS = (worker,)
