"""cuDNN's plans, searches and workspaces, through the graph API and the legacy one."""

import pytest
from harness import KIB, MIB, TORCH

INPUT = 8 * 16 * 128 * 128 * 4
NEEDS = [0, INPUT // 4, 2 * INPUT, 6 * INPUT]  # by engine, and by legacy algorithm
DIRECTIONS = ["forward", "backward_data", "backward_filter"]
CLIENTS = {
    "torch": TORCH + "cudaSetDevice 0\n",
    "linked": 'load "liblinked_client.so"; cudaSetDevice 0\n',
    "dlsym": 'load "libdlsym_client.so"; cudaSetDevice 0\n',
    "linked_late": 'cudaSetDevice 0; load "liblinked_client.so"; cudaMalloc &p 2M\n',
}


@pytest.fixture(params=CLIENTS)
def client(request):
    return CLIENTS[request.param]


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_convolution_is_described(lab, direction):
    db = lab.run(CLIENTS["torch"] + f"conv 8 16 128 {DIRECTIONS.index(direction)} 0").db
    assert db.row(
        "SELECT operation, direction, input, filter, output, data_type, engine FROM workspaces"
    ) == (
        "convolution",
        direction,
        "8x16x128x128",
        "16x16x3x3",
        "8x16x128x128",
        "float",
        "engine 1",
    )
    assert db.value("SELECT knobs FROM plans") == "TILE_SIZE=2"
    assert db.settings["cudnn_version"] == "9.19.0"


def test_search_tells_candidates_trials_and_winner(lab, client):
    job = lab.run(client + 'repeat 3 {; conv 8 16 128 0 1; }; checkpoint "end"').check_ledger()
    assert job.db.rows("SELECT engine, bytes, trials, runs FROM plans ORDER BY plan_id") == [
        ("engine 1", NEEDS[1], 2, 0),
        ("engine 2", NEEDS[2], 2, 3),
        ("engine 0", NEEDS[0], 2, 0),
        ("engine 3", NEEDS[3], 0, 0),
    ]
    assert job.db.row("SELECT candidates, bytes FROM searches") == (4, NEEDS[3])
    real = "SELECT bytes FROM workspaces WHERE NOT is_trial AND coalesce(block_ns, driver_ns)"
    assert job.db.column(real) == [NEEDS[2]] * 3


def test_trial_buffer_without_a_framework_is_workspace_in_the_ledger(lab):
    db = lab.run(CLIENTS["linked"] + "conv 8 16 128 0 1").db
    peak = "SELECT category, bytes FROM ledger WHERE moment = 'peak' AND detail = 'trial buffer'"
    assert db.row(peak) == ("workspace", NEEDS[3])


def test_search_marks_its_buffer_and_its_flush(lab):
    db = lab.run(CLIENTS["torch"] + "conv 8 16 128 0 1; torch_empty_cache").db
    assert db.rows("SELECT role, bytes FROM blocks") == [
        ("cudnn_trial", NEEDS[3]),
        ("cudnn_workspace", NEEDS[2]),
    ]
    assert db.value("SELECT block_ns FROM searches") == db.value("SELECT min(start_ns) FROM blocks")
    assert db.column("SELECT kind FROM allocator_event") == ["search_flush", "empty_cache"]
    assert db.column("SELECT role FROM segments") == ["cudnn_trial", "cudnn_workspace"]


def test_plan_that_runs_many_times_is_no_search(lab, client):
    db = lab.run(client + "repeat 5 {; conv 8 16 128 0 0; }").db
    assert db.rows("SELECT engine, trials, runs FROM plans") == [("engine 1", 0, 5)]
    assert db.rows("SELECT * FROM searches") == []


def test_each_shape_has_its_own_search_though_plan_addresses_are_reused(lab):
    db = lab.run(CLIENTS["torch"] + "i = repeat 6 {; batch = add i 1; conv batch 16 32 0 1; }").db
    shapes = [f"{batch}x16x32x32" for batch in range(1, 7)]
    assert db.column("SELECT input FROM searches") == shapes
    assert db.rows("SELECT input, bytes FROM plans WHERE is_winner") == [
        (shape, batch * 16 * KIB) for batch, shape in enumerate(shapes, 1)
    ]


def test_kernels_name_the_plan_that_launched_them(lab):
    db = lab.run(CLIENTS["torch"] + 'conv 8 16 128 0 1; torch_launch "relu"').db
    assert db.rows(
        """SELECT name, engine, sum(launches) FROM kernels LEFT JOIN plans USING (plan_id)
        GROUP BY 1, 2"""
    ) == [
        ("implicit_gemm", "engine 0", 2),
        ("precomputed_gemm", "engine 1", 2),
        ("relu", None, 1),
        ("winograd", "engine 2", 3),
    ]


def test_short_lived_block_is_a_workspace_only_if_cudnn_was_handed_it(lab):
    db = lab.run(TORCH + "a = torch_alloc 1G; conv 8 16 128 0 0; torch_free a").db
    assert db.column("SELECT bytes FROM blocks WHERE role LIKE 'cudnn%'") == [NEEDS[1]]


def test_workspace_is_counted_once_in_the_ledger(lab, client):
    db = lab.run(client + "conv 8 16 256 0 0").db
    peak = dict(db.rows("SELECT category, sum(bytes) FROM ledger WHERE moment = 'peak' GROUP BY 1"))
    assert peak["workspace"] == 4 * NEEDS[1]
    assert not {"tensors", "unattributed"} & set(peak)


def test_search_that_survives_running_out_of_memory(lab):
    job = lab.run(TORCH + 'torch_set_limit 40M; conv 8 16 128 0 1; checkpoint "end"')
    db = job.check_blocks().db
    assert db.column("SELECT bytes FROM failures WHERE kind = 'oom'") == [NEEDS[3]]
    assert db.column("SELECT bytes FROM blocks") == [NEEDS[3] // 2, NEEDS[2]]
    assert db.value("SELECT bytes FROM searches") == NEEDS[3] // 2
    assert db.process("finished") == 1


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_legacy_find_with_a_buffer(lab, client, direction):
    db = lab.run(client + f"conv_find_ex 8 16 128 {DIRECTIONS.index(direction)} 20M").db
    assert db.rows("SELECT engine, bytes, trial_ns, runs FROM plans ORDER BY engine") == [
        ("algorithm 0", NEEDS[0], 4_000_000, 0),
        ("algorithm 1", NEEDS[1], 3_000_000, 0),
        ("algorithm 2", NEEDS[2], 2_000_000, 1),
        ("algorithm 3", NEEDS[3], None, 0),
    ]
    assert db.row("SELECT direction, input, filter, candidates, bytes FROM searches") == (
        (direction, "8x16x128x128", "16x16x3x3", 4, 20 * MIB)
    )
    real = "SELECT bytes FROM workspaces WHERE NOT is_trial AND coalesce(block_ns, driver_ns)"
    assert db.column(real) == [NEEDS[2]]


def test_legacy_find_that_takes_its_own_buffer(lab):
    db = lab.run(CLIENTS["linked"] + "conv_find 8 16 128").db
    assert db.row("SELECT candidates, bytes FROM searches") == (4, NEEDS[3])
    assert (
        db.rows("SELECT category, bytes FROM driver_allocations") == [("workspace", NEEDS[3])] * 2
    )


@pytest.mark.parametrize(
    "call, operation, directions",
    [
        ("cudnn_lstm", "rnn", DIRECTIONS),
        ("cudnn_batch_norm", "batch_norm", ["forward", "backward"]),
    ],
)
def test_workspace_and_reserve_space_are_labelled(lab, call, operation, directions):
    db = lab.run(TORCH + f"{call} 24 12M 30M").db
    assert db.rows(
        "SELECT operation, direction, batch_size, bytes FROM workspaces WHERE kind = 'workspace'"
    ) == [(operation, direction, 24, 12 * MIB) for direction in directions]
    assert db.rows("SELECT DISTINCT role, requested FROM blocks") == [
        ("cudnn_reserve", 30 * MIB),
        ("cudnn_workspace", 12 * MIB),
    ]


def test_lstm_without_a_framework_is_labelled(lab):
    db = lab.run(CLIENTS["linked"] + "cudnn_lstm 24 12M 30M").db
    assert db.column("SELECT DISTINCT category FROM driver_allocations") == ["workspace"]
    assert db.rows("SELECT DISTINCT kind, bytes FROM workspaces WHERE driver_ns ORDER BY 1") == [
        ("reserve", 30 * MIB),
        ("workspace", 12 * MIB),
    ]


def test_cudnn_that_is_unloaded_and_loaded_again_is_hooked_again(lab):
    db = lab.run(
        """cudaSetDevice 0; probe = dlopen "libcudnn.so.9" 1; cudaMalloc &p 2M
        dlclose probe; load "libnvtx_client.so"; cudaMalloc &p 2M
        load "liblinked_client.so"; cudaMalloc &p 2M; conv 8 16 128 0 0"""
    ).db
    assert db.column("SELECT bytes FROM workspaces") == [NEEDS[1]]
