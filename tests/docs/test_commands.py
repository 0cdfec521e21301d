"""Holds docs/commands.md to the command line, the JSON documents, the journal and the Python API."""

import re
from pathlib import Path

import towpath
from tests.support import surface

PAGE = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")


def rows(heading):
    """The cells of each row under a heading that begins with code."""
    section = re.search(rf"^## {heading}\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL)[1]
    return [re.split(r"(?<!\\)\|", line)[1:-1] for line in section.splitlines() if line.startswith("| `")]


def names(cell):
    """The first word of each code span."""
    return [re.split(r"[ (]", span)[0] for span in re.findall(r"`(.*?)`", cell)]


def test_every_command_is_listed_and_no_other():
    assert sorted(names(row[0])[0] for row in rows("Commands")) == sorted(surface.COMMANDS)


def test_every_flag_is_listed_with_the_commands_that_take_it():
    listed = set()
    for flags, owners, _ in rows("Flags"):
        commands = surface.COMMANDS.keys() - names(owners) if owners.startswith(" all") else names(owners)
        listed |= {(command, flag) for command in commands for flag in names(flags)}
    assert listed == {
        (name, flag)
        for name, command in surface.COMMANDS.items()
        for option in surface.options(command)
        for flag in surface.spellings(option)
    }


def test_every_json_field_is_listed_and_no_other():
    listed = {path: set(names(fields)) for paths, fields in rows("JSON") for path in names(paths)}
    listed["why"] |= listed["status.tasks"]
    listed["stats.total"] |= listed["stats.groups"] - {"name"}
    del listed["events"]
    assert listed == surface.json_objects()


def test_every_type_of_journal_entry_is_listed_and_no_other():
    listed = [name for row in rows("The journal") for name in names(row[0])]
    assert sorted(listed) == sorted(surface.journal_types())


def test_every_public_name_and_method_is_listed_and_no_other():
    listed = [name for row in rows("Python") for name in names(row[0])]
    assert sorted(listed) == sorted([*towpath.__all__, *surface.methods()])
