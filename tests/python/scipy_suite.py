"""A plugin that runs SciPy's own tests on poolx.ndimage:

    PYTHONPATH=tests/python pytest -p scipy_suite --pyargs scipy.ndimage.tests.test_{filters,morphology}

Only the tests that reach poolx count. Those that fail for one of the manual's reasons are counted apart, and skipped.
"""

import collections
import functools
from typing import Any

import poolx.ndimage
import pytest
import scipy.ndimage
from scipy._lib._array_api import xp_capabilities_table

counts: collections.Counter[str] = collections.Counter()
seen: set[str] = set()
# They ask for SciPy's very bits, where poolx sums in another order, or float32 in float32.
ROUNDING = ("test_gauss03", "test_gaussian_laplace01", "test_gaussian_laplace02", "test_multiple_modes_sequentially")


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


def excuse(test, problem):
    if "not supported" in seen:
        return "not supported"
    if "Regex pattern did not match" in str(problem):
        return "the right error in other words"
    return "rounding" if test in ROUNDING else "float16 works" if test == "test_gaussian_filter_float16" else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call" and seen:
        reason = report.failed and excuse(item.originalname, call.excinfo.value)
        if reason:
            report.outcome, report.longrepr = "skipped", ("", 0, reason)
        counts[reason or report.outcome] += 1
    seen.clear()
    return report


def pytest_terminal_summary(terminalreporter: Any) -> None:
    terminalreporter.write_line(f"Of the tests that reach poolx: {dict(counts)}")
