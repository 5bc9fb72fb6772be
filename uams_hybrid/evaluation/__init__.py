"""What `uams eval` runs: measurements of search, answers, decay, conflicts and extraction on labelled data.

Each measurement is one module with an `evaluate` function that returns a `report.Report`, and
`measurements.py` chooses among them.
"""
