from uams_hybrid.remote.client import REPOSITORY as REPOSITORY  # MOVED
