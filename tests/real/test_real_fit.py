"""Predictions from batch 16 and 32 against real runs."""

import json

import pytest
from reports import printed

# Found by running every size under an 8 GiB memory fraction, on an H100 with PyTorch 2.11.
LARGEST = {"resnet50": [95], "unet": [77], "gpt2": [40], "vgg16": [96, 97]}


def is_close(model, batch):
    return any(abs(batch - truth) <= max(1, 0.03 * truth) for truth in LARGEST[model])


@pytest.mark.parametrize("model", LARGEST)
def test_the_largest_batch_is_predicted(vramtrace, recording, model):
    runs = [recording(f"fit-{model}-b{batch}") for batch in (16, 32)]
    fit = vramtrace.json("fit", *runs, "--limit", "8G")
    assert is_close(model, fit["largest_batch"]), fit
    assert fit["safe_batch"] <= fit["largest_batch"]


@pytest.mark.parametrize("model", LARGEST)
def test_the_safe_batch_really_ran(recording, model):
    fit = json.loads((recording(f"verify-{model}") / "stdout.txt").read_text())
    ran = {run["batch_size"] for run in fit["real_runs"] if not run["out_of_memory"]}
    assert fit["verified"] and {fit["safe_batch"], fit["largest_batch"]} <= ran
    assert is_close(model, fit["largest_batch"])


def test_a_larger_batch_of_another_model_is_predicted(vramtrace, recording):
    runs = [recording(f"densenet121-b{batch}") for batch in (16, 32)]
    predicted = vramtrace.json("whatif", *runs, "--batch", 64)
    truth = printed(recording("densenet121-b64"))
    assert predicted["peak_allocated"] == pytest.approx(truth["peak_allocated"], rel=0.01)
    low, high = predicted["peak_reserved_range"]
    assert low <= truth["peak_reserved"] <= high


def test_expandable_segments_are_predicted(vramtrace, recording):
    setting = ["--alloc-conf", "expandable_segments:True"]
    predicted = vramtrace.json("whatif", recording("fit-resnet50-b16"), *setting)
    truth = printed(recording("resnet50-expandable"))
    assert predicted["peak_reserved"] == pytest.approx(truth["peak_reserved"], rel=0.005)
