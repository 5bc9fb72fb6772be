"""What may be stored: never a private span, and nothing from an excluded folder."""
