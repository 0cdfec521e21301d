"""Subcommands that only read."""

import sys
from typing import Any

import click

from towpath.cli import history, pages, stats_page
from towpath.cli.common import (
    common_options,
    complain,
    location_options,
    plan_file_options,
    print_json,
    project,
    say,
    show,
    warn,
)
from towpath.core.model import journal
from towpath.core.model.wording import plain


@click.command(epilog="Example: towpath plan specs/001-login/tasks.md")
@click.argument("file")
@plan_file_options
@click.option("--mermaid", is_flag=True, help="Print the dependency graph as a Mermaid flowchart.")
@common_options
def plan(file: str, in_order: bool | None, as_json: bool, **flags: Any) -> None:
    """Show the tasks, order and checks that towpath reads from a plan file.

    This changes nothing, and needs no repository.
    """
    described = project().plan(file, in_order=bool(in_order), **flags)
    show(described, [described.mermaid] if described.mermaid else pages.plan_page(described), as_json)
    if described.mermaid and not as_json:
        warn(described.warnings)


@click.command(epilog="Example: towpath status --all")
@click.argument("plan", required=False)
@click.option("--all", "every_task", is_flag=True, help="List every task.")
@common_options
def status(plan: str | None, every_task: bool, as_json: bool) -> None:
    """Show progress, what is running, and what needs you.

    It covers one PLAN, or by default all of them.
    """
    view = project().status(plan, every_task=every_task or as_json)
    show(view, pages.status_page(view, every_task=every_task), as_json)


@click.command(epilog="Example: towpath why login")
@click.argument("task")
@common_options
def why(task: str, as_json: bool) -> None:
    """Explain a task's status, what to do about it, and its history.

    If the task waits for others, this also shows the one that holds it up.
    """
    view = project().why(task)
    show(view, pages.why_page(view), as_json)


@click.command(epilog="Example: towpath logs login -f")
@click.argument("task")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the task's attempts and checks end.")
@click.option(
    "--attempt", type=int, metavar="N", help="Show attempt N, counting from 1. Default: the latest."
)
@click.option("--raw", is_flag=True, help="Print only the agent's standard output, unformatted.")
@common_options
def logs(task: str, follow: bool, attempt: int | None, raw: bool, as_json: bool) -> None:
    """Show the output of a task's agent and of its checks."""
    pieces = project().logs(task, attempt=attempt, raw=raw, follow=follow)
    if as_json:
        print_json({"task": task, "log": "".join(pieces).encode(errors="replace").decode()})
        return
    for piece in pieces:
        _write(piece, exact=raw)
        if follow:
            sys.stdout.flush()


@click.command(epilog="Example: towpath diff login")
@click.argument("name", metavar="TASK|PLAN")
@common_options
def diff(name: str, as_json: bool) -> None:
    """Show a task's work so far, or what a plan has landed on its branch.

    For a running task, this includes what its agent has not committed yet. For a merge
    or a sync, it is only the fix that was written for it.
    """
    patch = project().diff(name)
    if as_json:
        print_json({"name": name, "diff": patch.encode(errors="replace").decode()})
    elif patch:
        _write(patch, exact=True)
    else:
        complain(f"{name} has no changes to show.")


def _write(text: str, *, exact: bool) -> None:
    """Write text without control characters. With `exact`, a file or a pipe gets the original bytes."""
    if exact and not sys.stdout.isatty():
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    else:
        sys.stdout.write(plain(text))


@click.command(epilog="Example: towpath events -f --json")
@click.option("-f", "--follow", is_flag=True, help="Keep printing events as they come.")
@click.option("--task", metavar="TASK", help="Print only this task's events.")
@common_options
def events(follow: bool, task: str | None, as_json: bool) -> None:
    """Print the journal of everything that has happened.

    With --json, each line is one JSON object.
    """
    for event in project().events(task, follow=follow):
        if as_json:
            print_json(event)
        else:
            say(history.line(journal.from_json(event)))


@click.command(epilog="Example: towpath stats --by agent")
@click.option(
    "--by",
    type=click.Choice(["task", "plan", "batch", "agent", "tier", "role"]),
    help="Show a total for each of these.",
)
@click.option(
    "--csv", "as_csv", is_flag=True, help="Print CSV: a row for each attempt, or with --by for each total."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@location_options
def stats(by: str | None, as_csv: bool, as_json: bool) -> None:
    """Show tokens, cost, time and slot use."""
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    view = project().stats(by)
    show(view, [stats_page.as_csv(view)] if as_csv else stats_page.page(view), as_json)


@click.command(epilog="Example: towpath report > report.md")
@click.argument("plan", required=False)
@common_options
def report(plan: str | None, as_json: bool) -> None:
    """Print a Markdown report of what landed and what to look at.

    It covers one PLAN, or by default all of them.
    """
    if as_json:
        print_json(project().findings(plan))
    else:
        say(project().report(plan).removesuffix("\n"))


COMMANDS = (plan, status, why, logs, diff, events, stats, report)
