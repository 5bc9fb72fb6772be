from uams_hybrid.changes.curation import EntryChange as EntryChange  # MOVED
from uams_hybrid.changes.curation import Resolution as Resolution  # MOVED
from uams_hybrid.changes.curation import resolve as resolve  # MOVED
from uams_hybrid.changes.curation import set_pinned as set_pinned  # MOVED
