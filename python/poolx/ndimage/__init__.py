"""scipy.ndimage's filters, with its signatures and results. docs/python.md lists the differences."""

from ._linear import correlate1d, gaussian_filter, gaussian_filter1d, prewitt, sobel, uniform_filter, uniform_filter1d
from ._order import (
    grey_closing,
    grey_dilation,
    grey_erosion,
    grey_opening,
    maximum_filter,
    maximum_filter1d,
    median_filter,
    minimum_filter,
    minimum_filter1d,
    percentile_filter,
    rank_filter,
)

# fmt: off
__all__ = [
    "correlate1d", "gaussian_filter", "gaussian_filter1d", "grey_closing", "grey_dilation", "grey_erosion",
    "grey_opening", "maximum_filter", "maximum_filter1d", "median_filter", "minimum_filter", "minimum_filter1d",
    "percentile_filter", "prewitt", "rank_filter", "sobel", "uniform_filter", "uniform_filter1d",
]
# fmt: on
