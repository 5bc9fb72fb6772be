"""Importing memories from files, and exporting a root.

`importer` runs an import in three steps: `readers` turn each file into `records`, `planning` gives each
record its project and id, and `storing` writes them. To read a new kind of file, add a function to
`readers.READERS`.
"""
