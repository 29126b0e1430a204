"""The polyaxonfile, `version: 1`, in both of its generations. docs/polyaxonfile.md is the reference."""
