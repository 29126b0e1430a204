"""A local job's start-up hook. It comes first on PYTHONPATH, so it holds nothing else that a script could import."""
