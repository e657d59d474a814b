"""Fixtures for the tests that run the real plugin on the fakes of tests/fake_cuda."""

import pytest

pytest.register_assert_rewrite("harness")

from harness import Lab  # noqa: E402


@pytest.fixture
def lab(build, tmp_path):
    with Lab(build, tmp_path) as opened:
        yield opened
