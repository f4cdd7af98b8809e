"""Sphinx's settings for the manual's site."""

from costopt import __version__ as release  # noqa: F401

project = "costopt"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "literal"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
html_show_copyright = False
html_theme_options = {"page_width": "1100px"}
