"""Within one store format, records may only gain optional fields. Anything else needs a migration."""

import msgspec.inspect as types
import pytest
from msgspec import defstruct

from tests.release import shapes


def test_no_stored_field_tag_or_value_has_been_removed_or_changed():
    assert shapes.pinned()
    assert sorted(shapes.pinned().difference(shapes.facts())) == []


def facts(*fields, tag="a"):
    return set(shapes.facts_of("table", types.type_info(defstruct("Record", fields, tag=tag)), set()))


def test_an_optional_field_may_be_added():
    assert facts(("spent", float, 0)) <= facts(("spent", float, 0), ("more", int, 0))


@pytest.mark.parametrize(
    "changed",
    [
        facts(("used", float, 0)),
        facts(("spent", str, "")),
        facts(("needed", int), ("spent", float, 0)),
        facts(("spent", float, 0), tag="b"),
    ],
)
def test_any_other_change_is_noticed(changed):
    assert facts(("spent", float, 0)) - changed
