"""The ways out. Each `send` returns a few words for the log or raises `NotSent`, and none uses the database."""

# For connecting, and for each read or write.
TIMEOUT = 15


class NotSent(Exception):
    """Its message is always our own words: a library's or a server's may quote the address, which is a secret."""

    def __init__(self, cause: str, *, final: bool = False, wait: float = 0) -> None:
        super().__init__(cause)
        self.final, self.wait = final, wait
