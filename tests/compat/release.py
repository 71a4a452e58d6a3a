"""The files of the first release, and ways to hold today's code to them."""

import json
from pathlib import Path

import pytest

import gemrec

RELEASE = Path(__file__).with_name("e66407f")
ANSWERS = json.loads((RELEASE / "answers.json").read_text())
INTERFACE = json.loads((RELEASE / "interface.json").read_text())


def history_of(request):
    steps = request["history"]
    return [gemrec.Ad(step["ad"]) if isinstance(step, dict) else step for step in steps]


def assert_holds(found, stored):
    """`found` has all that `stored` has, up to rounding. It may have more fields."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            assert_holds(found[name], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, rel=1e-3, abs=1e-4)
    else:
        assert found == stored


def missing_keys(name, path):
    """The released keys of the JSON file `name` that the one at `path` lacks."""

    def has(tree, key):
        head, _, rest = key.partition(".")
        return isinstance(tree, dict) and head in tree and (not rest or has(tree[head], rest))

    tree = json.loads(path.read_text())
    return [key for key in INTERFACE[name] if not has(tree, key)]
