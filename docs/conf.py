"""Sphinx settings. Build with: sphinx-build -W docs docs/_build"""

import deap_fs

project = "deap-fs"
release = deap_fs.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "py:obj"
myst_heading_anchors = 3

autodoc_default_options = {"members": True, "exclude-members": "set_fit_request, set_score_request"}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False

html_show_copyright = False
html_theme_options = {"page_width": "1140px"}
