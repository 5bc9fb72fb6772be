from uams_hybrid.store.checkouts import LONGEST_NAME as LONGEST_NAME  # MOVED
from uams_hybrid.store.checkouts import Worktree as Worktree  # MOVED
from uams_hybrid.store.checkouts import top_of as top_of  # MOVED
from uams_hybrid.store.checkouts import worktree_of as worktree_of  # MOVED
