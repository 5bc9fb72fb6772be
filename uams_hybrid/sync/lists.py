from uams_hybrid.sync.file_merge import is_conversation as is_conversation  # MOVED
from uams_hybrid.sync.file_merge import merge_conversations as merge_conversations  # MOVED
from uams_hybrid.sync.file_merge import merge_digests as merge_digests  # MOVED
