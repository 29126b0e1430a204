"""NNI's experiment config, in its three spellings."""
