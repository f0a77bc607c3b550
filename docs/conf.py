"""Build with ``sphinx-build -W docs docs/_build/html``."""

import shutil
from importlib.metadata import version as installed_version
from pathlib import Path

project = "sc-mixtest"
author = "The sc-mixtest developers"
copyright = author
release = installed_version(project)

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "sphinxcontrib.katex",
]
exclude_patterns = ["_build"]
default_role = "py:obj"
autodoc_typehints = "none"
napoleon_use_rtype = False
napoleon_custom_sections = [("Returns", "notes_style")]  # Ours are prose, without a type.
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
katex_options = "output: 'mathml',"  # Browsers draw that themselves, so the manual reads offline.
nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_timeout = 900
nb_output_stderr = "remove"  # Progress bars.

html_theme = "sphinx_book_theme"
html_title = project
html_static_path = ["_static"]
html_css_files = ["manual.css"]

# Sphinx reads nothing outside this folder.
_HERE = Path(__file__).parent
shutil.rmtree(_HERE / "tutorials", ignore_errors=True)
shutil.copytree(_HERE.parent / "tutorials", _HERE / "tutorials", ignore=shutil.ignore_patterns(".*"))
