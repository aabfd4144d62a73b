"""A session's state, and the work that runs behind the pages."""
