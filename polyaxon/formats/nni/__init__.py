"""Reads NNI's experiment config, in the keys of v1 and in both spellings of v2."""
