import gc


def tune_gc() -> None:
    """Makes garbage collection rare. Call it once the process has imported what it needs."""
    gc.freeze()  # or each full collection would walk all that the imports made
    gc.set_threshold(10_000)  # or a batch of points or a long queue would set off collections that free nothing
    gc.enable()
