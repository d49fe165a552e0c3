"""Where tests and benchmarks find things."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
PUBLIC_DATA = Path(os.environ.get("TRAFOLENS_PUBLIC_DATA", ROOT.parent / "shared" / "data"))
TRAFOLENS = str(Path(sys.executable).with_name("trafolens"))
SEARCH_PATH = os.pathsep.join(
    [
        str(Path(sys.executable).parent),
        *map(str, ROOT.glob(".tools/*/bin")),
        *map(str, Path("/usr/lib/postgresql").glob("*/bin")),
        os.environ["PATH"],
        "/usr/sbin",
    ]
)


def program(name):
    """Return a program's path. Without it the test is skipped, except in CI, which must install it."""
    path = shutil.which(name, path=SEARCH_PATH)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
    return path
