"""How `make docs` builds these pages, and the reference from the docstrings, into a site."""

project = "hullgap"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["templates"]
exclude_patterns = ["templates"]

html_theme = "furo"
html_title = "hullgap"
html_show_copyright = False
html_copy_source = False

myst_heading_anchors = 3  # as a code host makes them, so that one link serves both
default_role = "py:obj"  # a name between backticks in a docstring becomes a link
autodoc_typehints = "none"  # the docstrings give the types in words
napoleon_use_ivar = True
napoleon_use_rtype = False
# Docstrings that come from scikit-learn point into its own manual.
suppress_warnings = ["ref.ref", "ref.term", "ref.doc"]
