"""Turns a `build` section and its code into a builder's instructions, and the hash by which the image is cached."""
