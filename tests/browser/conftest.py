"""Opens vramtrace's pages in real Chromium. A console message or a network request fails a test."""

import itertools

import pytest

LAPTOP = {"width": 1280, "height": 800}


@pytest.fixture
def show(browser, vramtrace, tmp_path):
    """show(VERB, ARGUMENT...) writes the command's page and opens it. Keywords set up the tab."""
    problems, pages, numbers = [], [], itertools.count()

    def open_page(*arguments, **options):
        path = tmp_path / f"page-{next(numbers)}.html"
        vramtrace(*arguments, "--html", path)
        page = browser.new_page(**{"viewport": LAPTOP, **options})
        pages.append(page)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", lambda sent: sent.url == path.as_uri() or problems.append(sent.url))
        page.goto(path.as_uri())
        page.wait_for_function("() => !document.querySelector('#plot:empty, #sweep-chart:empty')")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []
