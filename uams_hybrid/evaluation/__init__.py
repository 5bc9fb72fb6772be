"""What `uams eval` runs: labelled questions are asked of the shipped search and of the usual recipes."""
