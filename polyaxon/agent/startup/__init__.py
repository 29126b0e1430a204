"""This folder comes first on a local job's PYTHONPATH, so it holds nothing else that a script could import."""
