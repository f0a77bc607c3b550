"""The self-contained page."""

from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from sc_mixtest import __version__
from sc_mixtest.cli._part import Part

_MOST_ROWS = 100


def render(parts: Sequence[Part]) -> str:
    """Return the report, with every label escaped."""
    environment = Environment(
        loader=PackageLoader("sc_mixtest.cli", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    return environment.get_template("report.html.j2").render(parts=parts, version=__version__, most_rows=_MOST_ROWS)
