"""Finds the built examples: pytest tests/python --build=build/test"""

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--build", default="build/test", help="the CMake build folder")
    parser.addoption("--emulated-gpu", action="store_true", help="the package was built with POOLX_RUNTIME_CUDA=HOST")


@pytest.fixture
def examples(request: pytest.FixtureRequest) -> Path:
    return Path(request.config.getoption("--build")).resolve() / "examples"


@pytest.fixture
def pyramid(examples: Path) -> Path:
    return examples / "pyramid" / "pyramid"


@pytest.fixture(autouse=True)
def in_empty_folder(examples: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Asks for `examples` so that a relative --build is resolved before the change of folder."""
    monkeypatch.chdir(tmp_path)
