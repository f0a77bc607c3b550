"""Finds a public function that its namespace does not list yet."""

import re
from importlib import import_module
from pathlib import Path


def find(package: str, name: str) -> object:
    """Return the function of that name in one of the package's modules."""
    for path in Path(str(import_module(package).__file__)).parent.glob("_[a-z]*.py"):
        if not name.startswith("_") and re.search(rf"^def {name}\(", path.read_text("utf-8"), re.MULTILINE):
            return getattr(import_module(f"{package}.{path.stem}"), name)
    raise AttributeError(name)
