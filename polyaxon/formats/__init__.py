"""The readers, one for each dialect, that turn files into an Operation. They get texts and never open a path."""
