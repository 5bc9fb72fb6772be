"""The Universal Memory Protocol 1.0: records, signatures, tokens and operations.

A record is derived from its memory's file on each read (`mapping`), so no other package needs to know of UMP.
"""
