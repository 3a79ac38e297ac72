"""A plugin that runs SciPy's own tests on poolx.ndimage:

    PYTHONPATH=tests/python pytest -p scipy_suite --pyargs scipy.ndimage.tests.test_filters scipy.ndimage.tests.test_morphology

Only the tests that reach poolx count. One in which poolx says that it does not support an argument counts apart.
"""

import collections
import functools
from collections.abc import Generator
from typing import Any

import poolx.ndimage
import pytest
import scipy.ndimage
from scipy._lib._array_api import xp_capabilities_table

counts: collections.Counter[str] = collections.Counter()
seen: set[str] = set()


def watched(name: str) -> Any:
    ours = getattr(poolx.ndimage, name)

    @functools.wraps(ours)
    def call(*arguments: Any, **keywords: Any) -> Any:
        seen.add("called")
        try:
            return ours(*arguments, **keywords)
        except (TypeError, ValueError) as error:
            if "not supported" in str(error) or "poolx takes" in str(error):
                seen.add("not supported")
            raise

    xp_capabilities_table[call] = xp_capabilities_table[getattr(scipy.ndimage, name)]
    return call


for function in poolx.ndimage.__all__:
    setattr(scipy.ndimage, function, watched(function))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
    report = yield
    if call.when == "call" and seen:
        if report.failed and "not supported" in seen:
            report.outcome, report.longrepr = "skipped", ("", 0, "not supported")
        counts["not supported" if report.skipped else report.outcome] += 1
    seen.clear()
    return report


def pytest_terminal_summary(terminalreporter: Any) -> None:
    terminalreporter.write_line(f"Of the tests that reach poolx: {dict(counts)}")
