from django.contrib.auth.hashers import PBKDF2PasswordHasher


class QuickHasher(PBKDF2PasswordHasher):
    """The production algorithm with one round, so that tests and real servers accept each other's passwords."""

    iterations = 1

    def must_update(self, encoded):
        return False
