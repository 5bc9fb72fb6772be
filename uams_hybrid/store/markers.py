from uams_hybrid.store.conversations import marker as marker  # MOVED
from uams_hybrid.store.conversations import rendered_body as rendered_body  # MOVED
