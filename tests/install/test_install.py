"""Each way to install, into a clean place, gives a vramtrace that runs a sweep on the fake driver.

The packages come from scripts/package.sh, and the fake driver from the build of tests/run.sh.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

# Nothing of the checkout, of a toolkit or of a Python environment.
BARE_ENVIRONMENT = {"PATH": "/usr/bin:/bin"}
GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"}
GLIBC.add("ld-linux-x86-64.so.2")


def output(*command, **options):
    result = subprocess.run([*map(str, command)], text=True, capture_output=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def package(repository, pattern):
    found = list(repository.glob(f"dist/{pattern}"))
    assert len(found) == 1, f"expected one dist/{pattern}: run scripts/package.sh"
    return found[0]


def pip_install(folder, *arguments, **options):
    output(sys.executable, "-m", "venv", folder)
    output(folder / "bin/pip", "install", *arguments, **options)
    return folder


def wheel(repository, build, folder):
    return pip_install(folder, "--no-index", package(repository, "*-py3-none-manylinux_2_28_*.whl"))


def wheel_in_target_folder(repository, build, folder):
    pip = [sys.executable, "-m", "pip"]
    output(*pip, "install", "--no-index", "--target", folder, package(repository, "*.whl"))
    return folder


def git_url(repository, build, folder):
    """Ignores this machine's toolkit, so that NVIDIA's headers must come from their wheels."""
    variables = {name: value for name, value in os.environ.items() if name != "VT_NVIDIA_INCLUDE"}
    variables["CMAKE_ARGS"] = "-DVT_TOOLKITS="
    return pip_install(folder, f"git+{repository.as_uri()}", env=variables)


def tarball(repository, build, folder):
    output("tar", "xf", package(repository, "*.tar.gz"), "-C", folder, "--strip-components=1")
    return folder


def deb(repository, build, folder):
    archive = package(repository, "*.deb")
    assert output("dpkg-deb", "--field", archive, "Depends") == "libc6 (>= 2.28)\n"
    output("dpkg-deb", "--extract", archive, folder)
    return folder / "usr"


def cmake_install(repository, build, folder):
    output("cmake", "--install", build, "--prefix", folder)
    return folder


PACKAGES = [wheel, tarball, deb]


@pytest.fixture(scope="module", params=[*PACKAGES, wheel_in_target_folder, git_url, cmake_install])
def prefix(request, repository, build, tmp_path_factory):
    """An install, moved from where it was made."""
    folder = tmp_path_factory.mktemp(request.param.__name__)
    (folder / "first").mkdir()
    installed = request.param(repository, build, folder / "first")
    return installed.rename(folder / "déplacé ici")


def test_sweep_matches_the_programs_own_counters(prefix, build, tmp_path):
    program = [build / "fake_cuda/fake_train", "--benchmark", "--batch"]
    sweep = [prefix / "bin/vramtrace", "sweep", "--json", "--batch", "60,64,70"]
    result = json.loads(
        output(*sweep, "--", *program, "{batch}", cwd=tmp_path, env=BARE_ENVIRONMENT)
    )

    assert [run["batch_size"] for run in result["runs"]] == [60, 64, 70]
    for run in result["runs"]:
        truth = json.loads(output(*program, run["batch_size"]).splitlines()[-1])
        assert run["peak_allocated"] == truth["peak_allocated"]
        assert run["steady_reserved"] == truth["reserved"]
        assert run["peak_process"] is not None
    assert result["differences"]
    for difference in result["differences"]:
        assert sum(cause["bytes"] for cause in difference["causes"]) == difference["bytes"]
    assert (tmp_path / result["page"]).read_text().lower().startswith("<!doctype html")


def test_real_sweep_is_explained(prefix, recording, tmp_path):
    command = [prefix / "bin/vramtrace", "explain", recording("sweep-vgg16")]
    text = output(*command, env={**BARE_ENVIRONMENT, "XDG_CACHE_HOME": tmp_path})
    assert "workspace" in text.split("\n\n")[0]


def test_plugin_is_the_installs_own(prefix):
    variables = json.loads(output(prefix / "bin/vramtrace", "doctor", "--env", "--json"))
    assert variables["CUDA_INJECTION64_PATH"].startswith(f"{prefix}/")


def test_wheel_uses_the_cupti_of_its_environment(repository, build, tmp_path):
    venv = wheel(repository, build, tmp_path / "venv")
    folder = next(venv.glob("lib/python3*/site-packages")) / "nvidia/cu13/lib"
    folder.mkdir(parents=True)
    cupti = shutil.copy(build / "fake_cuda/lib/libcupti.so.13", folder)
    vramtrace, run = venv / "bin/vramtrace", tmp_path / "run"
    program = [build / "fake_cuda/fake_host", tmp_path / "scenario"]
    program[1].write_text("cudaSetDevice 0; cuMemAlloc_v2 &p 1M")
    output(vramtrace, "run", "-o", run, "--", *program, env=BARE_ENVIRONMENT)
    query = "SELECT value FROM setting WHERE name = 'cupti_path'"
    assert json.loads(output(vramtrace, "sql", "--json", run, query))[0]["value"] == cupti


def test_manual_completion_and_notices_come_along(prefix):
    assert "sweep" in (prefix / "share/man/man1/vramtrace.1").read_text()
    assert "sweep" in (prefix / "share/bash-completion/completions/vramtrace").read_text()
    assert "SQLite" in (prefix / "share/doc/vramtrace/NOTICES.md").read_text()


@pytest.mark.parametrize("install", PACKAGES)
def test_package_needs_only_glibc_2_28(install, repository, build, tmp_path):
    root = install(repository, build, tmp_path)
    (plugin,) = root.glob("lib*/libvramtrace.so")
    for binary in root / "bin/vramtrace", plugin:
        dynamic = output("readelf", "--dynamic", "--version-info", binary)
        assert set(re.findall(r"Shared library: \[(.*)\]", dynamic)) <= GLIBC
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", dynamic))) <= 28
        assert "PATH)" not in dynamic
