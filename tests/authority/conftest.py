from contextlib import contextmanager

import pytest

from runs.refusals import Refusal
from tests.authority.desk import Desk


@pytest.fixture
def desk(world):
    return Desk(world)


@pytest.fixture
def refusal():
    """`with refusal("code"):` expects a refusal with that code."""

    @contextmanager
    def expect(code):
        with pytest.raises(Refusal) as caught:
            yield caught
        assert caught.value.code == code, caught.value

    return expect
