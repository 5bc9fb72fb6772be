from uams_hybrid.sync.file_merge import MergeConflictError as DisagreementError  # noqa: F401  # MOVED
from uams_hybrid.sync.file_merge import fork as fork  # MOVED
from uams_hybrid.sync.file_merge import merge_note as merge_file  # noqa: F401  # MOVED
