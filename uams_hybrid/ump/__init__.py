"""The Universal Memory Protocol 1.0: records, signatures, tokens and operations."""
