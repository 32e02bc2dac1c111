"""Whether a session still stands for its person."""

from allauth.account.auth_backends import AuthenticationBackend
from django.contrib.auth.models import User

from governance.accounts.models import lapsed
from runs import clock


class SignInBackend(AuthenticationBackend):
    def get_user(self, user_id: int) -> User | None:
        """Asked at every request."""
        user = User.objects.select_related("provider").filter(pk=user_id, is_active=True).first()
        return None if user is None or (hasattr(user, "provider") and lapsed(user, clock.now())) else user
