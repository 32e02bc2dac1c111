"""Installed outside the checkout, from a wheel and from a git URL, the demo works and has its styles."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest

from governance.home import DATABASE_FILE
from tests.drill.demos import Demo
from tests.support.deployments import Process
from tests.support.environment import ROOT, process_environment
from tests.support.skips import program

BUILT_FROM = ["approvals", "docs", "governance", "runs", "sdk", "static", "templates"]


def call(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=process_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    git = [program("git", install="git (apt install git)"), "-c", "user.name=owner", "-c", "user.email=o@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "--message", "Release"]):
        call(*git, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("release", [wheel, git_url])
def test_the_demo_works_once_installed(release, tmp_path, sqlite_template):
    source, installed, home = tmp_path / "source", tmp_path / "installed", tmp_path / "home"
    for name in BUILT_FROM:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    venv.create(installed, symlinks=True)
    python = installed / "bin/python"
    # The dependencies are borrowed. A folder named in a .pth file comes last, and its own .pth files are not read.
    next(installed.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--ignore-installed"]
    call(python, "-m", "pip", "install", *options, release(source), cwd=tmp_path)
    shutil.rmtree(source)
    where = "for name in ('approvals', 'governance', 'rienda', 'runs'): print(__import__(name).__file__)"
    assert all(Path(path).is_relative_to(installed) for path in call(python, "-c", where, cwd=tmp_path).split())
    if release is git_url:
        # One install that migrates for itself shows that the migrations are shipped.
        home.mkdir()
        shutil.copy(sqlite_template, home / DATABASE_FILE)

    command, environment = [installed / "bin/rienda", "demo", "--port", "0"], process_environment(RIENDA_HOME=home)
    process = Process(command, log=tmp_path / "demo.log", environment=environment, cwd=tmp_path)
    try:
        demo = Demo(process, home)
        demo.wait_for_state(1, "waiting: approval")
        page = httpx.get(demo.url, follow_redirects=True)
        assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page.text)
        assert page.status_code == 200 and "/static/css/theme.css" in " ".join(assets)
        for path in assets:
            reply = httpx.get(demo.url + path)
            assert reply.status_code == 200 and reply.content, path
        assert "| agents.md |" in (home / "demo/reports/report-1.md").read_text()
    finally:
        process.kill()
        print(process.output)
