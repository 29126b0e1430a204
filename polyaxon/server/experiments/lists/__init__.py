"""Lists of experiments: the query language in SQL, their pages, their columns and their CSV."""
