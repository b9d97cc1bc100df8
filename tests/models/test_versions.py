"""Each declared version still gives its pinned output, and the manifest knows today's source."""

import json

import pytest

from benchmark.storage.versions import load_manifest
from scripts import versions

ADVICE = "run python scripts/versions.py"


def test_the_manifest_is_current():
    assert versions.build_manifest([]) == load_manifest(), ADVICE


@pytest.mark.parametrize("name", versions.list_pinned_components())
def test_a_version_gives_its_pinned_output(name):
    pin = json.loads(versions.PINS_PATH.read_bytes())[name]
    assert pin["version"] == load_manifest()["components"][name]["version"], ADVICE
    assert versions.is_equal_to_pin(name, versions.compute_output(name), pin["output"]), f"{ADVICE} --bump {name}"
