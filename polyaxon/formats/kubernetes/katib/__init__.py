"""Reads Katib's Experiment: a sweep whose trial is any manifest of one job."""
