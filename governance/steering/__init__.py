"""Starting and steering runs."""
