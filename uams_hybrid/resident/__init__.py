"""A process that keeps a large root open, and reads it for hooks and for `uams search`.

Most of their own reading goes into imports, opening the index and looking at every file. The resident has
done those already. It saves no memory, and whoever gets no answer from it reads the root alone.
"""
