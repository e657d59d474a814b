"""What people really type works, or its mistake is named."""

import shlex
import shutil

import pytest


@pytest.fixture
def folder(snapshot, snapshot_pickle, tmp_path):
    for batch in (16, 32):
        (tmp_path / f"sweep/batch-{batch}").mkdir(parents=True)
        shutil.copyfile(snapshot(f"vgg16-b{batch}", batch), tmp_path / f"sweep/batch-{batch}/a.db")
    (tmp_path / "run").symlink_to("sweep/batch-16")
    (tmp_path / "empty").mkdir()
    shutil.copyfile(snapshot_pickle("tiny_model"), tmp_path / "snapshot.pickle")
    return tmp_path


@pytest.mark.parametrize(
    "plain, typed",
    [
        ("whatif run --limit 2G", "whatif run --limit 2gb"),
        ("whatif run --limit 2G", "whatif --limit=2048M run/"),
        ("whatif run --limit 2G", "whatif ./run --limit '2 GiB'"),
        ("whatif run --limit 2G", "whatif run --lim 2G --limit 2G"),
        ("whatif sweep --batch 48", "whatif sweep/batch-32 sweep/batch-16 --batch ' 48 '"),
        (
            "whatif run --alloc-conf expandable_segments:True",
            "whatif run --alloc-conf ' Expandable_Segments : true, '",
        ),
    ],
)
def test_spellings_give_the_same_answer(vramtrace, folder, plain, typed):
    answers = [vramtrace.json(*shlex.split(line), cwd=folder) for line in (plain, typed)]
    for key in ("peak_allocated", "peak_reserved", "out_of_memory"):
        assert answers[0][key] == answers[1][key]


@pytest.mark.parametrize(
    "name", ["mes données", "a?mode=rw#b", "100%41", "file:run", "it's [1]", "实验", "-run", "a.db"]
)
def test_any_folder_name_works(vramtrace, folder, name):
    shutil.copytree(folder / "run", folder / name)
    expected = vramtrace.json("top", "run", cwd=folder)["rows"]
    assert vramtrace.json("top", "--", name, cwd=folder)["rows"] == expected
    query = "SELECT run FROM processes"
    assert vramtrace.json("sql", "--", name, query, cwd=folder) == [{"run": name}]


@pytest.mark.parametrize(
    "typed, message",
    [
        ("reprot run", "Did you mean 'report'?"),
        ("Report run", "Did you mean 'report'?"),
        ("diff run run", "Did you mean 'explain'?"),
        ("help swep", "Did you mean 'sweep'?"),
        ("python train.py", "vramtrace run -- PROGRAM"),
        ("--json report run", "the command comes before --json"),
        ("report", "Usage: vramtrace report RUN"),
        ("report my run", "spaces takes quotes"),
        ("report run --jsno", "Did you mean --json?"),
        ("report run -html page.html", "Did you mean --html?"),
        ("report run —json", "typographic dash"),
        ("report run --json=yes", "--json takes no value"),
        ("report run --at", "--at needs a value"),
        ("report run --html --json", "--html needs a value"),
        ("report run --html=~/page.html", "the shell left the ~"),
        ("report run --at peak --at end", "given twice"),
        ("report run --at step3", "step:N"),
        ("report run --at step:99", "its steps are 0 to"),
        ("report run --at mark:forward", "has no mark 'forward'"),
        ("report run --at oom", "never ran out of memory"),
        ("report nowhere", "nowhere: No such file"),
        ("report empty", "never uses CUDA"),
        ("report sweep", "sweep/batch-16"),
        ("report snapshot.pickle", "vramtrace import snapshot.pickle"),
        ("import run/a.db -o new.db", "recording"),
        ("whatif run --limit 8 GB", "--limit 8GB"),
        ("whatif run --limit 7,5G", "such as 8G, 7.5GiB"),
        ("whatif run --limit 7.5", "such as 8G, 7.5GiB"),
        ("whatif sweep --batch 1e3", "whole number"),
        ("whatif sweep --batch -4", "whole number"),
        ("whatif sweep --batch ''", "whole number"),
        ("whatif run --alloc-conf expandable_segment:True", "expandable_segment"),
        ("run sh train.sh --epochs 3", "vramtrace run -- sh train.sh --epochs 3"),
        ("run -o out sh -c : -- x", "vramtrace run -o out -- sh -c : -- x"),
        ("run ./train.py --help", "vramtrace run -- ./train.py --help"),
        ("run -o -- true", "--output needs a value"),
        ("fit sweep --limit 8G --verify sh train.sh {batch}", "--verify -- sh train.sh {batch}"),
        ("sweep --batch 40, 50 -- true {batch}", "spaces takes quotes"),
        ("sweep --batch 40,50 -- true", "{batch}"),
    ],
)
def test_a_mistake_is_named(vramtrace, folder, typed, message):
    before = sorted(folder.iterdir())
    result = vramtrace(*shlex.split(typed), cwd=folder, status=2)
    assert result.stderr.startswith("vramtrace: ") and message in result.stderr
    assert result.stdout == ""
    assert sorted(folder.iterdir()) == before
