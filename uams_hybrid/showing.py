from uams_hybrid.messages import shown_reason as shown_reason  # MOVED
