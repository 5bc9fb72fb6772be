from uams_hybrid.sessions.synced_handoffs import write_built_handoffs as write_built_handoffs  # MOVED
