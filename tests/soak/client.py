"""The HTTP API, for callers who try again until they get an answer."""

import time
from collections import Counter

import httpx

# Without any progress for this long, what is left counts as stuck.
PATIENCE_SECONDS = 150


class Client(httpx.Client):
    def __init__(self, url, tokens):
        # A request that was given up on might still be carried out later, so none is given up on early.
        super().__init__(base_url=f"{url}/api/v1", timeout=PATIENCE_SECONDS, trust_env=False, verify=False)
        self._tokens = tokens
        self.failures = Counter()

    def ask(self, role, path, body=None, *, unless=()):
        """A GET, or with a body a POST. Gives None for a refusal whose status is in `unless`."""
        give_up = time.monotonic() + PATIENCE_SECONDS
        headers = {"Authorization": f"Bearer {self._tokens[role]}"}
        while time.monotonic() < give_up:
            try:
                reply = self.request("GET" if body is None else "POST", path, json=body, headers=headers)
            except (httpx.NetworkError, httpx.RemoteProtocolError):
                self.failures["no answer"] += 1
            else:
                if reply.is_success or reply.status_code in unless:
                    return reply.json() if reply.is_success else None
                assert reply.is_server_error, f"{path} was refused: {reply.text}"
                self.failures[f"status {reply.status_code}"] += 1
            time.sleep(0.1)
        raise AssertionError(f"The API did not answer {path} for {PATIENCE_SECONDS} seconds.")

    def items(self, role, path):
        return self.ask(role, f"{path}&limit=200")["items"]
