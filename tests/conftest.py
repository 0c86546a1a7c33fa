import compileall

import pytest
from hypothesis import HealthCheck, settings

# The same examples on every run; `--hypothesis-profile=thorough` tries many new ones.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=60, derandomize=True, **_COMMON)
settings.register_profile("thorough", max_examples=3000, **_COMMON)
settings.load_profile("quick")


def pytest_sessionstart(session):
    """Compile once. Under PYTHONDONTWRITEBYTECODE, every process that a test starts would."""
    for package in ("mapreduce", "data_gen", "benchmarks", "checks"):
        compileall.compile_dir(session.config.rootpath / package, quiet=1)


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """Each test's default scratch place, apart from every other test's."""
    place = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(place))
    return place
