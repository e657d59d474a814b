"""Bytes by operator, module and role equal what arithmetic on the models gives."""

import pytest
from reports import MIB, by_name

FLOAT = 4
# ResNet-50's published count; and GPT-2's embeddings, six of its layers and its last norm.
PARAMETERS = {"resnet50": 25_557_032, "gpt2": (50257 + 1024) * 768 + 6 * 7_087_872 + 2 * 768}


@pytest.fixture
def top(vramtrace, recording):
    def get(name, by, moment="peak"):
        return by_name(vramtrace.json("top", recording(name), "--by", by, "--at", moment)["rows"])

    return get


def test_vgg_activations_by_operator_and_module(top):
    by_op = top("vgg_forward", "op", "mark:forward")
    assert by_op["aten::conv2d"] == pytest.approx(6615 * MIB, rel=0.01)
    assert by_op["aten::max_pool2d"] == pytest.approx(2242 * MIB, rel=0.01)
    by_module = top("vgg_forward", "module", "mark:forward")
    for module in "features.0", "features.2":
        assert by_module[module] == pytest.approx(128 * 64 * 224 * 224 * FLOAT, rel=0.01)


@pytest.mark.parametrize("batch", [16, 32])
@pytest.mark.parametrize(("model", "states"), [("resnet50", 0), ("gpt2", 2)])
def test_roles_equal_the_models_own_tensors(top, model, states, batch):
    weights = PARAMETERS[model] * FLOAT
    roles = top(f"fit-{model}-b{batch}", "role", "end")
    assert roles["parameter"] == pytest.approx(weights, rel=0.02)
    assert roles["gradient"] == pytest.approx(weights, rel=0.02)
    assert roles.get("optimizer_state", 0) == pytest.approx(states * weights, rel=0.02)
    at_peak = top(f"fit-{model}-b{batch}", "role")
    assert at_peak.get("unknown", 0) <= 0.02 * sum(at_peak.values())


def test_a_loss_computed_inside_the_optimizers_step_is_an_activation(top, report):
    roles = top("loss_in_closure", "role", "mark:loss")
    assert roles["activation"] == pytest.approx(4096 * 32768 * FLOAT, rel=0.001)
    at_end = top("loss_in_closure", "role", "mark:end")
    assert at_end["optimizer_state"] == 2 * 257 * 32768 * FLOAT
    assert len(report("loss_in_closure")["steps"]) == 5


def test_an_optimizer_that_steps_from_a_hook_has_state_and_leaves_no_gradients(top, report):
    roles = top("step_in_backward", "role", "mark:end")
    assert roles["optimizer_state"] == 2 * 6 * 2048 * 2048 * FLOAT
    assert "gradient" not in roles
    assert len(report("step_in_backward")["steps"]) == 5


@pytest.mark.parametrize("name", ["fsdp1", "fsdp2"])
def test_sharded_weights_and_their_gradients_have_their_roles(top, query, report, name):
    weights = 6 * 2048 * 2048 * FLOAT
    roles = top(name, "role", "mark:end")
    for role, size in ("parameter", 1), ("gradient", 1), ("optimizer_state", 2):
        assert roles[role] == pytest.approx(size * weights, rel=0.001), role
    assert query(name, f"SELECT line FROM blocks WHERE role = 'unknown' AND bytes > {MIB}") == []
    assert len(report(name)["steps"]) == 5


def test_what_a_compiled_forward_pass_held_when_it_failed_is_activations(top):
    roles = top("compiled_too_big", "role", "oom")
    assert roles["activation"] >= 12 * 32768 * 1024 * FLOAT
    assert "temporary" not in roles


def test_the_backward_pass_points_at_forward_modules(query):
    sql = """SELECT count(*), count(DISTINCT module) FROM blocks
        WHERE op = 'ConvolutionBackward0' AND role = 'gradient' AND step = 19"""
    assert query("resnet50-20-steps", sql) == [(53, 53)]


def test_a_worker_threads_blocks_have_modules(top):
    assert "layer1.0.conv1" in top("worker_thread", "module", "mark:end")
