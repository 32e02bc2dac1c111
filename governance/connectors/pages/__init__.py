"""The pages under /connections."""
