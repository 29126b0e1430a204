"""Notebooks and TensorBoards, which serve pages through our proxy."""
