"""What an import works out, against PyTorch's own counters."""

import gzip
import io
import json
import pickle
import random
import zipfile

import pytest
from snapshots import PEAKS, REFERENCE, peaks_of, rows

MIB = 2**20


@pytest.fixture
def load(snapshot_pickle):
    return lambda name: pickle.loads(snapshot_pickle(name).read_bytes())


@pytest.fixture
def imported(vramtrace, tmp_path):
    """imported(DATA) is the recording of a file's bytes, or of a value to pickle."""

    def run(data):
        source, target = tmp_path / "mémoire 快照.pickle", tmp_path / "résultat 1.db"
        source.write_bytes(data if isinstance(data, bytes) else pickle.dumps(data))
        target.unlink(missing_ok=True)
        vramtrace("import", source, "-o", target)
        return target

    return run


@pytest.mark.parametrize("name", REFERENCE)
def test_totals_equal_pytorchs_counters(snapshot, name):
    path, truth = snapshot(name), REFERENCE[name]
    assert rows(path, PEAKS) == [peaks_of(name)]
    assert rows(path, "SELECT dropped_events, orphan_frees FROM process") == [(0, 0)]
    if "allocations" in truth:
        assert rows(path, "SELECT allocations FROM device") == [(truth["allocations"],)]
    if "retries" in truth:
        retries = rows(path, "SELECT 1 FROM allocator_event WHERE kind = 'retry'")
        assert len(retries) == truth["retries"]
    if "reserved_after_step" in truth:
        steps = rows(path, "SELECT reserved FROM step_memory ORDER BY step")
        assert [reserved for (reserved,) in steps] == truth["reserved_after_step"]


@pytest.mark.parametrize("name", ["unet-b16", "vgg16-b50-expandable", "vgg16-b50-maxsplit128"])
def test_a_history_may_wrap_anywhere(imported, load, name):
    """The steps repeat, so the last one reaches the peaks wherever the first was cut."""
    data = load(name)
    trace = data["device_traces"][0]
    allocated, reserved = peaks_of(name)
    for cut in random.Random(1).sample(range(1, len(trace) // 2), 8):
        path = imported({**data, "device_traces": [trace[cut:]]})
        assert rows(path, PEAKS) == [(pytest.approx(allocated, rel=0.01), reserved)], cut
        assert rows(path, "SELECT dropped_events, orphan_frees FROM process") == [(0, 0)]


def torch_save(data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        member = zipfile.ZipInfo("snapshot/data.pkl")
        member.extra = b"FB\x04\x00ZZZZ"  # PyTorch's padding
        archive.writestr(member, pickle.dumps(data, 2))
        archive.writestr("snapshot/version", "3\n")
    return file.getvalue()


FORMS = {
    **{f"protocol {n}": lambda data, n=n: pickle.dumps(data, n) for n in range(2, 6)},
    "gzip": lambda data: gzip.compress(pickle.dumps(data), 1),
    "json": lambda data: json.dumps(data).encode(),
    "json from Windows": lambda data: (
        json.dumps(data, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig")
    ),
    "gzipped json": lambda data: gzip.compress(json.dumps(data).encode(), 1),
    "torch.save": torch_save,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_recording(imported, load, form):
    data = load("too_big")
    path = 'données/模型 😀 "a"\t.py'
    data["device_traces"][0][1]["frames"] = [{"filename": path, "line": 7, "name": "größe"}]
    tables = ["block", "segment", "frame", "allocator_event"]
    expected = [rows(imported(data), f"SELECT * FROM {table}") for table in tables]
    recording = imported(FORMS[form](data))
    assert [rows(recording, f"SELECT * FROM {table}") for table in tables] == expected
    assert rows(recording, "SELECT file FROM frame WHERE function = 'größe'") == [(path,)]
    assert rows(recording, PEAKS) == [peaks_of("too_big")]


def test_standard_input(vramtrace, snapshot_pickle, tmp_path):
    with snapshot_pickle("tiny_model").open("rb") as file:
        vramtrace("import", "-", "-o", tmp_path / "a.db", "--batch", 12, stdin=file)
    assert rows(tmp_path / "a.db", "SELECT batch_size, batch_inferred FROM process") == [(12, 0)]


def test_the_bare_list_of_memory_snapshot(imported, load):
    assert rows(imported(load("no-history")["segments"]), PEAKS) == [peaks_of("no-history")]


def as_pytorch_2_1(data):
    def only(item, *keys):
        return {key: item[key] for key in keys if key in item}

    entry_keys = "action", "addr", "device_free", "size", "stream", "frames"
    for segment in data["segments"]:
        segment["blocks"] = [
            only(block, "size", "requested_size", "state", "frames") for block in segment["blocks"]
        ]
    traces = [[only(entry, *entry_keys) for entry in trace] for trace in data["device_traces"]]
    return {"segments": data["segments"], "device_traces": traces}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("started-after-warm-up", []),
        ("unet-b50", []),
        ("vgg16-b50-expandable", [("expandable_segments:True",)]),
        ("vgg16-b50-roundup4", [("roundup_power2_divisions:4",)]),
    ],
)
def test_old_files_have_no_times_and_no_settings(imported, load, name, settings):
    path = imported(as_pytorch_2_1(load(name)))
    assert rows(path, PEAKS) == [peaks_of(name)]
    assert rows(path, "SELECT value FROM setting WHERE name LIKE 'env.%'") == settings


def test_steps_come_from_stacks_where_there_are_no_annotations(imported, load):
    path = imported(as_pytorch_2_1(load("started-after-warm-up")))
    assert rows(path, "SELECT source FROM step") == [("optimizer",)] * 3


def test_what_later_releases_add_is_passed_over(imported, load):
    data = load("too_big")
    for entry in data["device_traces"][0]:
        entry["pool_id"] = (0, 0)
    data["device_traces"][0].insert(5, {"action": "annotate", "addr": 1, "user_metadata": "x"})
    data["allocator_settings"]["PYTORCH_CUDA_ALLOC_CONF"] = "newer_option:1"
    data["host_segments"] = [{"address": 2**70, "tags": {1.5, None}}]
    assert rows(imported(data), PEAKS) == [peaks_of("too_big")]


@pytest.mark.parametrize("skipped", ["free_requested", "free_completed"])
def test_a_history_that_skips_half_of_each_free(imported, load, skipped):
    data = load("unet-b16")
    trace = [entry for entry in data["device_traces"][0] if entry["action"] != skipped]
    assert rows(imported({**data, "device_traces": [trace]}), PEAKS) == [peaks_of("unet-b16")]


def test_devices_keep_their_ordinals_and_their_own_totals(imported, load):
    names = {1: "unet-b16", 3: "history-wrapped", 4: "no-history"}
    data = {"segments": [], "device_traces": [[] for _ in range(8)]}
    for device, name in names.items():
        part = load(name)
        data["segments"] += [{**segment, "device": device} for segment in part["segments"]]
        data["device_traces"][device] = part["device_traces"][0]
    found = rows(imported(data), "SELECT id, peak_allocated, peak_reserved FROM device")
    assert found == [(device, *peaks_of(name)) for device, name in names.items()]


def test_native_frames_name_the_operator_and_leave_the_users_line(vramtrace, snapshot):
    def names(by):
        top = vramtrace.json("top", snapshot("native-frames"), "--by", by)
        return [row["name"] for row in top["rows"]]

    assert {"aten::conv2d", "ConvolutionBackward0", "aten::sum"} <= set(names("op"))
    assert ".py:" in names("line")[0]
    assert not [name for name in names("line") if "torch/" in name or ".cpp" in name]


def test_paths_from_windows_still_tell_the_users_code(imported, load):
    data = load("vgg_forward")
    sql = "SELECT role_id, line, sum(bytes) FROM block JOIN site ON site.id = site_id "
    sql += "JOIN frame ON frame.id = frame_id GROUP BY 1, 2"
    expected = rows(imported(data), sql)
    for entry in data["device_traces"][0]:
        entry["frames"] = [
            {**frame, "filename": "C:\\" + frame["filename"].replace("/", "\\")}
            for frame in entry.get("frames", [])
        ]
    assert rows(imported(data), sql) == expected


def test_damaged_and_long_names_become_valid_text(imported, load):
    data = load("tiny_model")
    frame = {"filename": "caf\udce9.py", "line": 1, "name": "x" + "é" * 5000}
    data["device_traces"][0][1]["frames"] = [frame]
    found = rows(imported(data), "SELECT file, function FROM frame WHERE file LIKE 'caf%'")
    assert found == [("caf???.py", "x" + "é" * 2047 + "?")]


def entry(action, address, size):
    return {"action": action, "addr": address, "size": size, "stream": 0}


def segment(address, *blocks):
    blocks = [{"size": size, "requested_size": size, "state": state} for size, state in blocks]
    return {"address": address, "total_size": sum(b["size"] for b in blocks), "blocks": blocks}


def test_a_block_that_waits_for_another_stream_is_freed_but_not_reusable(imported):
    size = 10 * MIB
    trace = [
        entry("segment_alloc", 0, 2 * size),
        entry("alloc", 0, size),
        entry("free_requested", 0, size),
        entry("alloc", size, size),
        entry("free_completed", 0, size),
        entry("free_requested", size, size),
    ]
    final = segment(0, (size, "inactive"), (size, "active_pending_free"))
    path = imported({"segments": [final], "device_traces": [trace]})
    assert rows(path, PEAKS) == [(size, 2 * size)]
    first, second = rows(path, "SELECT start_ns, end_ns, reusable_ns FROM block")
    assert first[1] < second[0] < first[2]
    assert second[2] == -1


def test_small_pages_from_before_and_in_the_history_are_unmapped_together(imported):
    trace = [entry("segment_map", 18 * MIB, 2 * MIB), entry("segment_unmap", 0, 20 * MIB)]
    path = imported({"segments": [], "device_traces": [trace]})
    assert rows(path, "SELECT peak_reserved, dropped_events FROM device, process") == [
        (20 * MIB, 0)
    ]


def test_missing_events_are_counted_and_told(vramtrace, load, tmp_path):
    data = load("unet-b16")
    trace = data["device_traces"][0]
    first_free = next(i for i, item in enumerate(trace) if item["action"] == "free_requested")
    del trace[first_free : first_free + 2]
    (tmp_path / "a.pickle").write_bytes(pickle.dumps(data))
    told = vramtrace("import", tmp_path / "a.pickle", "-o", tmp_path / "a.db").stdout
    assert "lacks at least 1 of its events" in told
    assert rows(tmp_path / "a.db", "SELECT dropped_memory_events FROM process") == [(1,)]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("too_big", "391 allocations; peak 7,792 MiB allocated and 7,980 MiB reserved.\nNext"),
        ("history-wrapped", "begins in mid-run, with 838 MiB reserved"),
        ("no-history", "838 MiB reserved, with no history"),
    ],
)
def test_the_summary_says_what_the_history_covers(
    vramtrace, snapshot_pickle, tmp_path, name, words
):
    assert words in vramtrace("import", snapshot_pickle(name), "-o", tmp_path / "a.db").stdout


def test_an_entry_without_a_time_does_not_stretch_the_history(imported, load):
    data = load("too_big")
    trace = data["device_traces"][0]
    del trace[0]["time_us"]
    span_ns = (trace[-1]["time_us"] - trace[1]["time_us"]) * 1000
    assert rows(imported(data), "SELECT last_ns FROM process") == [(pytest.approx(span_ns, 0.01),)]
