"""Named queries on the catalog, one file for each package that asks them."""
