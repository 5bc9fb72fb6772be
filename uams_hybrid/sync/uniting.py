from uams_hybrid.sync.projects import MergeResult as MergeResult  # MOVED
from uams_hybrid.sync.projects import merge_projects as merge_projects  # MOVED
