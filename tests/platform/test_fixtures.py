from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from django.core.cache import cache
from django.db import connection


@pytest.mark.parametrize("turn", [1, 2])
def test_each_test_has_an_empty_database_whose_commits_other_threads_see(db, turn):
    assert connection.vendor == db.vendor
    assert not User.objects.exists()
    assert cache.add("seen", True)
    User.objects.create_user("owner", password="x")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(User.objects.count).result() == 1
