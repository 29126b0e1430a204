"""Groups runs by their params: the mean and the spread of each metric, for tables and for charts."""

MAX_BAND_RUNS = 100
"""The most runs whose curves make one band."""
