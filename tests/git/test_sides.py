"""Which fixes of a marked conflict count as dropping a side."""

import pytest

from towpath.git import sides

MARKED = f"top\n<<<<<<< {'a' * 40}\n{{}}\n=======\n{{}}\n>>>>>>> {'b' * 40}\nreturn\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("landed", "own", "fixed", "dropped"),
    [
        ("alpha\nreturn", "beta", "beta", "landed"),
        ("alpha", "beta", "  alpha\nand more", "own"),
        ("alpha", "beta", "beta\nalpha", None),
        ("x = [a]", "x = [b]", "x = [a, b]", None),
        ('"a": 1', '"b": 2', '"a": 1,\n"b": 2', None),
        ("ALPHA = 3", "BETA = 3", "ALPHA = 3\nBETA = 4", None),
        ("Alphabet\n========", "Beta\n====", "Beta\n====", "landed"),
        ("import a", "import a, b", "import a, b", None),
    ],
)
def test_a_side_is_dropped_only_if_the_other_is_kept_as_it_was(landed, own, fixed, dropped, ending):
    texts = MARKED.format(landed, own), f"top\n{fixed}\nreturn\n"
    assert sides.dropped(*(text.replace("\n", ending).encode() for text in texts)) == dropped
