"""The package as it is shipped: its wheel, its declared needs, and installs that are not ours."""

import ast
import os
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = [*PROJECT["dependencies"], *EXTRAS["dask"], *EXTRAS["deep"], *EXTRAS["gym"]]

FIT_SAVE_AND_LOAD = """
import steepest
from steepest.cli.progress import show_progress

with show_progress():
    model = steepest.GaussianNB().fit([[0.0], [1], [8], [9]], list("aabb"))
    steepest.save(model, "model.safetensors")
    print(steepest.__file__, *steepest.load("model.safetensors").predict([[2.0], [7]]), sep="\\n")
"""
WITHOUT_MODULES = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
from steepest import *
from steepest.plot import *
from steepest.cli.main import app
app(["demo"])
"""


def names_of(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


@pytest.fixture(scope="module")
def distributions():
    """Those that provide each top-level module."""
    return {name: names_of(found) for name, found in packages_distributions().items()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("wheel"))
    (path,) = WheelBuilder(str(ROOT)).build(directory=folder, versions=["standard"])
    with zipfile.ZipFile(path) as archive:
        yield archive


def test_the_wheel_has_every_file_of_the_package(wheel):
    files = [f for f in SOURCE.rglob("*") if f.is_file() and "__pycache__" not in f.parts]
    shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert shipped == {file.relative_to(SOURCE).as_posix() for file in files}
    assert {"steepest/py.typed", "steepest/report/templates/style.css"} <= shipped


def test_what_is_imported_is_what_is_declared(distributions):
    modules = set()
    for file in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    modules -= {"steepest", *sys.stdlib_module_names}
    assert set().union(*(distributions[module] for module in modules)) == names_of(FOR_USERS)


def test_each_need_has_a_lower_bound_and_a_pinned_version_within_it():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = (line.split("==") for line in lines if not line.startswith("#"))
    pinned = {canonicalize_name(name): version for name, version in pins}
    for need in map(Requirement, FOR_USERS):
        assert ">=" in str(need.specifier)
        assert pinned[canonicalize_name(need.name)] in need.specifier


def test_the_base_install_has_every_public_name_and_runs_the_demo(distributions, tmp_path):
    optional = names_of(line for extra in EXTRAS.values() for line in extra)
    optional -= {"steepest", "cloudpickle", "packaging"}  # The base install brings these too
    absent = [module for module, found in distributions.items() if found <= optional]
    assert {"dask", "jax", "gymnasium", "pandas", "pyarrow"} <= set(absent)
    command = [sys.executable, "-c", WITHOUT_MODULES, *absent]
    assert b"Now try your own table" in subprocess.check_output(command, cwd=tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="its cache folder is not found through HOME")
def test_a_read_only_install_works_and_caches_at_home_if_it_can(wheel, tmp_path):
    site, home = tmp_path / "site", tmp_path / "home"
    wheel.extractall(site)
    # A file in the place of a folder stops even root, whom permissions do not
    for blocked in [home, *(file.with_name("__pycache__") for file in site.rglob("__init__.py"))]:
        blocked.touch()
    installed = set(site.rglob("*"))
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_CACHE", "XDG_"))}

    def notices():
        done = subprocess.run(
            [sys.executable, "-c", FIT_SAVE_AND_LOAD],
            env=kept | {"HOME": str(home), "PYTHONPATH": str(site)},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.stdout.splitlines() == [str(site / "steepest/__init__.py"), *"ab"], done.stderr
        return done.stderr

    assert "Compiling" in notices()
    home.unlink()
    home.mkdir()
    assert "Compiling" in notices()
    assert notices() == ""
    assert set(site.rglob("*")) == installed
