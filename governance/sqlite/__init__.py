"""Django's SQLite backend, with a queue for the threads of one process."""
