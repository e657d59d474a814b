"""Dependencies between the product's folders point one way."""

import collections
import graphlib
import re

import pytest

# What each top folder may include, besides itself.
ALLOWED = {
    "schema": set(),
    "common": {"schema"},
    "plugin": {"schema", "common"},
    "analysis": {"schema", "common"},
}


@pytest.fixture(scope="module")
def includes(repository):
    """For each folder, the other folders whose headers it includes."""
    graph = collections.defaultdict(set)
    for top in ALLOWED:
        for source in (repository / top).rglob("*.[ch]"):
            folder = str(source.parent.relative_to(repository))
            used = re.findall(r'^#\s*include "(.*)/[^/]*"', source.read_text(), re.M)
            graph[folder] |= set(used) - {folder}
    assert "analysis/base" in graph["analysis/cmd"]
    return graph


def test_plugin_and_analysis_share_only_the_schema_and_common(includes):
    for folder, used in includes.items():
        top = folder.split("/")[0]
        assert {other.split("/")[0] for other in used} <= {top, *ALLOWED[top]}, folder


def test_no_folders_form_a_cycle(includes):
    # A CycleError lists the folders.
    assert list(graphlib.TopologicalSorter(includes).static_order())
