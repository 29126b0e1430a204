"""The polyaxonfile, `version: 1`, in both of its generations. docs/reference/polyaxonfile.md is the reference."""
