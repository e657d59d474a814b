"""Export: round trips, folded stacks and the output file. See also tests/consumers."""

import os
import pickle
import pickletools
import pty
import resource
import signal

import pytest
from snapshots import PEAKS, REFERENCE, peaks_of, rows

FORMATS = ["perfetto", "snapshot", "folded"]


@pytest.fixture
def folded(vramtrace):
    def export(run, *options):
        text = vramtrace("export", run, "--format", "folded", "-o", "-", *options).stdout
        pairs = [line.rpartition(" ") for line in text.split("\n")[:-1]]
        return {stack: int(size) for stack, _, size in pairs}

    return export


@pytest.mark.parametrize("name", REFERENCE)
def test_export_then_import_keeps_every_block(vramtrace, exported, snapshot, tmp_path, name):
    again = tmp_path / "again.db"
    vramtrace("import", exported(snapshot(name)), "-o", again)
    assert rows(again, PEAKS) == [peaks_of(name)]
    for sql in (
        "SELECT address, bytes, requested, end_ns IS NULL, preexisting FROM block",
        "SELECT address, bytes, pool, is_small, expandable, end_ns IS NULL FROM segment",
        "SELECT bytes, device_free FROM allocator_event WHERE kind = 'oom'",
        "SELECT dropped_events, orphan_frees FROM process",
    ):
        assert sorted(rows(again, sql), key=str) == sorted(rows(snapshot(name), sql), key=str)


def test_a_snapshot_suits_pytorchs_web_viewer(exported, snapshot):
    """It has an unpickler of its own, and fails on categories that lack 'unknown'."""
    data = exported(snapshot("tiny_model")).read_bytes()
    known = """PROTO STOP MARK EMPTY_DICT EMPTY_LIST SETITEMS APPENDS MEMOIZE BINGET LONG_BINGET
        BININT BININT1 LONG1 BINUNICODE NEWTRUE NEWFALSE TUPLE2"""
    assert {opcode.name for opcode, _, _ in pickletools.genops(data)} <= set(known.split())
    categories = {entry.get("category") for entry in pickle.loads(data)["device_traces"][0]}
    assert {"parameter", "unknown"} <= categories


def test_a_snapshot_at_the_failure_ends_with_it(exported, snapshot):
    data = pickle.loads(exported(snapshot("fragmentation"), "--at", "oom").read_bytes())
    assert [entry["action"] for entry in data["device_traces"][0][-2:]] == ["oom", "snapshot"]


def test_a_run_without_blocks_cannot_be_a_snapshot(vramtrace, make_recording, tmp_path):
    message = vramtrace.error("export", make_recording(), "--format=snapshot", "-o", tmp_path / "a")
    assert "--format perfetto" in message
    assert not (tmp_path / "a").exists()


def test_folded_stacks_add_up_to_the_peak(folded, snapshot):
    stacks = folded(snapshot("vgg_forward"))
    assert sum(stacks.values()) == REFERENCE["vgg_forward"]["peak_allocated"]
    largest = max(stacks, key=stacks.get).split(";")
    assert largest[-2:] == ["aten::convolution", "[activation]"]
    assert largest[-3].startswith("_conv_forward (")


def test_folded_names_cannot_break_a_line_or_a_stack(folded, make_recording):
    run = make_recording(
        device=[{"id": 0, "allocations": 1, "peak_allocated": 512, "peak_allocated_ns": 2}],
        coverage=[{"layer": "blocks"}],
        frame=[{"id": 1, "file": "é.py", "line": 3, "function": "a;b\x1b\n9"}],
        stack=[{"id": 1, "frame_id": 1}],
        site=[{"id": 1, "stack_id": 1}],
        block=[{"start_ns": 2, "bytes": 512, "site_id": 1}],
    )
    ((stack, size),) = folded(run).items()
    assert (stack.count(";"), stack.isprintable(), size) == (1, True, 512)
    assert stack.startswith("a,b\\x1b")


@pytest.mark.parametrize("first", FORMATS)
def test_an_earlier_export_is_replaced_through_a_link(vramtrace, snapshot, tmp_path, first):
    vramtrace("export", snapshot("too_big"), "--format", first, "-o", tmp_path / "out")
    (tmp_path / "link").symlink_to("out")
    vramtrace("export", snapshot("tiny_model"), "--format", "folded", "-o", tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "out").read_text().endswith("[parameter] 1024\n")


def test_any_other_file_is_kept(vramtrace, snapshot, snapshot_pickle, tmp_path):
    run = snapshot("tiny_model")
    for contents in (run.read_bytes(), snapshot_pickle("tiny_model").read_bytes(), b"x = 1\n"):
        (tmp_path / "mine").write_bytes(contents)
        message = vramtrace.error("export", run, "--format", "snapshot", "-o", tmp_path / "mine")
        assert "is not an export" in message
        assert (tmp_path / "mine").read_bytes() == contents


@pytest.mark.parametrize("format", FORMATS)
def test_a_failed_write_leaves_nothing(vramtrace, snapshot, tmp_path, format):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    arguments = "export", snapshot("too_big"), "--format", format, "-o", tmp_path / "out"
    assert "File too large" in vramtrace.error(*arguments, preexec_fn=limit_files)
    assert not os.listdir(tmp_path)


def test_binary_formats_stay_off_the_terminal(vramtrace, snapshot):
    leader, follower = pty.openpty()
    arguments = "export", snapshot("tiny_model"), "--format", "perfetto", "-o", "-"
    assert "is binary" in vramtrace.error(*arguments, stdout=follower)
    os.close(leader)
    os.close(follower)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "needs --format"),
        (["--format", "json"], "unknown format 'json'"),
        (["--format", "perfetto", "--at", "peak"], "--at does not apply"),
        (["--format", "folded", "--at", "oom"], "out of memory"),
    ],
)
def test_wrong_options(vramtrace, snapshot, tmp_path, options, words):
    assert words in vramtrace.error(
        "export", snapshot("tiny_model"), "-o", tmp_path / "a", *options
    )
    assert not os.listdir(tmp_path)
