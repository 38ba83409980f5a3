"""The package installs and runs away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
QUEUES = "partitions:\n- name: default\n  queues:\n  - name: root\n"


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def a_wheel(folder):
    # This goes through the source distribution, so a file missing from either shows.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT, cwd=ROOT)
    return next(folder.glob("*.whl"))


def a_git_url(folder):
    """Commit the working tree to a new repository, so that it is today's files that are tested."""
    shutil.copytree(ROOT / "src", folder / "src")
    for file in ROOT.iterdir():
        if file.is_file() and file.name != ".git":
            shutil.copy(file, folder)
    settings = ("-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
    for step in (("init",), ("add", "."), ("commit", "--message=Test")):
        run("git", *settings, *step, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [a_wheel, a_git_url])
def test_an_installed_moorage_runs_outside_the_checkout(tmp_path, source):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/python*/site-packages")
    # Dependencies are borrowed from this environment, for speed. Its editable install is not: that is a
    # .pth file too, and those are not followed in a folder that another one adds.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = home / "bin/python"
    (tmp_path / "queues.yaml").write_text(QUEUES)

    options = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--no-compile")
    run(python, "-m", "pip", "install", *options, source(tmp_path / "source"), cwd=tmp_path)

    assert "valid" in run(home / "bin/moorage", "check", "queues.yaml", cwd=tmp_path)
    assert {"up", "run", "check"} <= set(run(home / "bin/moorage", "--help", cwd=tmp_path).split())
    where = run(python, "-c", "import moorage.lab.up as up; print(up.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(packages)
    assert (packages / "moorage/web/dashboard/static/index.html").is_file()
    assert files(packages / "moorage") == files(ROOT / "src/moorage")


def files(folder):
    caches = {"__pycache__", ".mypy_cache"}
    return {path.relative_to(folder) for path in folder.rglob("*.*") if caches.isdisjoint(path.parts)}
