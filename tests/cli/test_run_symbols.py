"""`run` stores function, file and line for native frames, but only from the binary that ran."""

import contextlib
import os
import random
import sqlite3
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "programs" / "call_sites.c"
BUILD_ID = "0123456789abcdef0123456789abcdef01234567"


def compile_sites(binary, *flags):
    """The (function, line, offset) of each call, as the program itself reports them."""
    binary.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-pie", "-fPIE", f"-Wl,--build-id=0x{BUILD_ID}", "-o", binary, SOURCE.name]
    subprocess.run([*command, *flags], check=True, cwd=SOURCE.parent)
    rows = [line.split() for line in subprocess.check_output([binary], text=True).splitlines()]
    return [(function, int(line), int(offset)) for function, line, offset in rows]


def frames_of(binary, sites, build_id=BUILD_ID):
    return [{"binary": str(binary), "build_id": build_id, "offset": site[2]} for site in sites]


@pytest.fixture
def resolve(vramtrace, make_recording, tmp_path):
    """Has `run` find a recording with these frames, and gives what it stored for them."""

    def run(frames, env=None):
        made = make_recording(frame=[{"id": i + 1, **frame} for i, frame in enumerate(frames)])
        script = 'cp "$0" "$VRAMTRACE_OUT/host-$$-0-$VRAMTRACE_TAG.db"'
        vramtrace("run", "-o", tmp_path / "out", "--", "sh", "-c", script, made, env=env)
        (path,) = (tmp_path / "out").glob("*.db")
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.text_factory = lambda text: text.decode(errors="replace")
            query = "SELECT function, file, line, is_user FROM frame ORDER BY id"
            return db.execute(query).fetchall()

    return run


@pytest.mark.parametrize("flags", [["-g", "-O0"], ["-g", "-O2"], ["-gdwarf-4", "-gz", "-O2"]])
def test_lines_match_the_compilers(resolve, tmp_path, flags):
    sites = compile_sites(tmp_path / "program", *flags)
    expected = [(function, str(SOURCE), line, 1) for function, line, _ in sites]
    assert resolve(frames_of(tmp_path / "program", sites)) == expected


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_addr2line_serves_without_libdw(resolve, tmp_path, optimization):
    (tmp_path / "libdw.so.1").write_text("This hides the real one, and cannot be loaded.")
    sites = compile_sites(tmp_path / "a program", "-g", optimization)
    found = resolve(frames_of(tmp_path / "a program", sites), {"LD_LIBRARY_PATH": tmp_path})
    assert found == [(function, str(SOURCE), line, 1) for function, line, _ in sites]


def test_symbol_table_serves_without_debug_information(resolve, tmp_path):
    sites = compile_sites(tmp_path / "program")
    assert resolve(frames_of(tmp_path / "program", sites)) == [("main", None, None, 1)] * 3


def test_installed_package_is_not_the_users(resolve, tmp_path):
    binary = tmp_path / "site-packages" / "program"
    assert resolve(frames_of(binary, compile_sites(binary, "-g"))) == [("main", None, None, 0)] * 3


def test_rebuilt_or_missing_binary_gives_no_guess(resolve, tmp_path):
    sites = compile_sites(tmp_path / "program", "-g")
    os.mkfifo(tmp_path / "pipe")
    frames = frames_of(tmp_path / "program", sites, build_id="ff" * 20)
    for path in tmp_path / "gone", tmp_path / "pipe", tmp_path, SOURCE:
        frames += frames_of(path, sites)
    assert set(resolve(frames)) == {(None, None, None, 0)}


def test_damaged_binaries_do_no_harm(resolve, tmp_path):
    sites = compile_sites(tmp_path / "program")
    whole = (tmp_path / "program").read_bytes()
    chance = random.Random(1)
    frames = frames_of(tmp_path / "program", sites[:1])
    for number in range(200):
        damaged = bytearray(whole[: chance.randrange(len(whole))] if number < 20 else whole)
        for _ in range(40):  # the ELF header comes first, and the section headers last
            damaged[chance.randrange(-2400, 64) % len(damaged)] = chance.randrange(256)
        (tmp_path / f"damaged-{number}").write_bytes(damaged)
        frames += frames_of(tmp_path / f"damaged-{number}", sites)
    assert resolve(frames)[0] == ("main", None, None, 1)


def test_recording_made_without_the_launcher_resolves_unchanged(
    vramtrace, make_recording, tmp_path
):
    sites = compile_sites(tmp_path / "program", "-g")
    path = make_recording(
        frame=[{"id": 1, **frames_of(tmp_path / "program", sites)[0]}],
        stack=[{"id": 1, "frame_id": 1}],
        account=[{"id": 1, "category": "application", "owner": "program", "basis": "measured"}],
        driver_allocation=[
            dict(start_ns=1, device=0, kind="plain", bytes=9, charged=9, account_id=1, stack_id=1)
        ],
    )
    before = path.read_bytes()
    rows = vramtrace.json("top", path, "--by", "line", "--at", "end")["rows"]
    assert f"call_sites.c:{sites[0][1]}" in rows[0]["name"]
    assert path.read_bytes() == before
