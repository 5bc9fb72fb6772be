"""The files of a root, which are the memory: their formats, their folders, and safe ways to change them."""
