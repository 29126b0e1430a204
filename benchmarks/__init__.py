"""Times the platform beside a limit or a peer. `make bench` runs them all.

docs/operations/performance.md has the method.
"""
