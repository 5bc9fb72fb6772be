from uams_hybrid.sync.file_merge import is_conversation as is_conversation  # noqa: F401  # MOVED
from uams_hybrid.sync.file_merge import merge_conversations as merge_conversations  # noqa: F401  # MOVED
from uams_hybrid.sync.file_merge import merge_digests as merge_digests  # noqa: F401  # MOVED
