"""`fit` and `--verify` with the real plugin, on a trainer that runs on the fake driver."""

import pytest

LIMIT = "400M"


@pytest.fixture(scope="module")
def trainer(build):
    return [build / "fake_cuda/fake_train", "--steps", "3", "--batch"]


@pytest.fixture(scope="module")
def sweep(vramtrace, trainer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    vramtrace("sweep", "--batch", "9,18", "-o", folder, "--", *trainer, "{batch}")
    return folder


@pytest.fixture
def verify(vramtrace, sweep, trainer):
    def run(*more, **options):
        arguments = [sweep, "--limit", LIMIT, "--verify", "--", *trainer, "{batch}", *more]
        return vramtrace.json("fit", *arguments, **options)

    return run


@pytest.fixture
def fits(vramtrace, trainer):
    """Whether the trainer really fits, on a card of 1,600 MiB with a quarter of it allowed."""

    def run(batch, *more):
        quarter = "per_process_memory_fraction:0.25"
        env = {"FAKE_CUDA": "memory=1600M", "PYTORCH_CUDA_ALLOC_CONF": quarter}
        return vramtrace("run", "--", *trainer, batch, *more, env=env, status=None).returncode == 0

    return run


def test_a_right_prediction_is_confirmed_in_three_runs(vramtrace, sweep, verify, fits):
    predicted, answer = vramtrace.json("fit", sweep, "--limit", LIMIT), verify()
    largest = answer["largest_batch"]
    assert answer["verified"]
    assert largest == predicted["largest_batch"]
    assert fits(largest) and fits(answer["safe_batch"]) and not fits(largest + 1)
    assert len(answer["real_runs"]) <= 3
    assert all(run["peak_reserved"] <= answer["limit"] for run in answer["real_runs"])


def test_a_wrong_prediction_is_corrected(vramtrace, sweep, verify, fits):
    leak = ["--leak", "30M"]
    predicted, answer = vramtrace.json("fit", sweep, "--limit", LIMIT), verify(*leak)
    largest = answer["largest_batch"]
    assert answer["safe_batch"] <= largest < predicted["largest_batch"]
    assert fits(largest, *leak) and fits(answer["safe_batch"], *leak)
    assert not fits(largest + 1, *leak)


def test_the_limit_holds_on_another_card(verify):
    assert verify(env={"FAKE_CUDA": "memory=4G"})["largest_batch"] == verify()["largest_batch"]


def test_the_users_settings_are_kept(vramtrace, sweep, trainer):
    script = 'echo "$PYTORCH_CUDA_ALLOC_CONF" >> seen; exec "$@"'
    options = ["--limit", LIMIT, "--alloc-conf", "Expandable_Segments: true", "--verify"]
    result = vramtrace("fit", sweep, *options, "--", "sh", "-c", script, "-", *trainer, "{batch}")
    assert "(verified)" in result.stdout
    with open("seen") as seen:
        assert {line.split("fraction:")[0] for line in seen} == {
            "expandable_segments:True,per_process_memory_"
        }


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 3", "exited with status 3 before"),
        ('"$@"; exit 4', "status 4 without running out of memory"),
        ("true", "CUDA"),
        ('unset PYTORCH_CUDA_ALLOC_CONF; exec "$@" --leak 30M', "this PyTorch ignored"),
    ],
)
def test_a_run_that_proves_nothing_is_not_a_verification(
    vramtrace, sweep, trainer, script, message
):
    program = ["sh", "-c", script, "-", *trainer, "{batch}"]
    result = vramtrace("fit", sweep, "--limit", LIMIT, "--verify", "--", *program, status=2)
    assert message in result.stderr
    assert "(predicted)" in result.stdout


def test_a_program_that_swallows_the_failure_still_does_not_fit(vramtrace, sweep, trainer, verify):
    program = ["sh", "-c", '"$@"; true', "-", *trainer, "{batch}"]
    answer = vramtrace.json("fit", sweep, "--limit", LIMIT, "--verify", "--", *program)
    assert answer["largest_batch"] == verify()["largest_batch"]


def test_thinned_recordings_predict_what_short_ones_do(vramtrace, trainer, fits):
    long = ["--max-size", "2M", "-o", "long", "--", *trainer, "{batch}", "--steps", "4000"]
    vramtrace("sweep", "--batch", "9,18", *long)
    answer = vramtrace.json("fit", "long", "--limit", LIMIT)
    assert answer["replay"]["matched"] and not answer["replay"]["complete"]
    assert fits(answer["largest_batch"]) and not fits(answer["largest_batch"] + 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--verify"], "{batch}"),
        (["--workspace-cap", "1M", "--verify", "--", "true", "{batch}"], "cannot put a cap"),
        (["--verify", "--", "python", "train.py"], "{batch}"),
        (["--", "python", "train.py", "{batch}"], "add --verify"),
        (["--verify", "--", "no-such-program", "{batch}"], "did not start"),
    ],
)
def test_usage_mistakes(vramtrace, sweep, options, message):
    assert message in vramtrace.error("fit", sweep, "--limit", LIMIT, *options)
