"""What the scripts in ``pages/`` draw, in a module or two for each page."""
