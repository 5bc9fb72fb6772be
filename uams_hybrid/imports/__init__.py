"""Importing memories from files, and exporting a root.

An import has three steps: `importer` reads each file into `records`, `planning` gives each record its project
and id, and `storing` writes them. What `export` wrote comes back through `unpacking` instead.
"""
