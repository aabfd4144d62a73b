"""What the scripts in ``pages/`` draw, in a module for each page. Rules has two."""
