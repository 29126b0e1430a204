"""What all readers share: the tree of a file, its templates, and located errors."""
