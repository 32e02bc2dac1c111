"""Hypothesis settings under which a property test tries the same examples on every machine, however busy."""

from hypothesis import HealthCheck, settings

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=[*HealthCheck]
)
