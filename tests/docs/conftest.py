"""VRAMTRACE_UPDATE_DOCS=1 pytest tests/docs rewrites the parts of the docs that are generated."""

import os

import pytest


@pytest.fixture(scope="session")
def keep_page():
    """keep_page(path, text) asserts that a page reads so, or in an update makes it so."""

    def keep(path, text):
        if os.environ.get("VRAMTRACE_UPDATE_DOCS") and path.read_text() != text:
            path.write_text(text)
        advice = f"{path.name} is out of date: run VRAMTRACE_UPDATE_DOCS=1 pytest tests/docs"
        assert path.read_text() == text, advice

    return keep
