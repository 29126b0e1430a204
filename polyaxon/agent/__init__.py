"""Scripts that run inside a job, copied there as files: standard library only, Python 3.7 and later."""
