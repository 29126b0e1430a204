"""Stores what `polyaxon import` sends. Every request can be repeated, and changes only what the source has changed."""
