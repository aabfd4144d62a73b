"""What surrounds every page: the frame and the sidebar."""
