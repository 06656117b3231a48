"""The probe watches an entry while rlsubmit tests it. It is mounted for the test, and never committed.

It reaches the entry as one zip, whose path is in RLSUBMIT_PROBE, and is imported from there as `_rlsubmit.probe`. It
needs Python 3.6 and, to import, nothing else. docs/architecture.md says how it starts.
"""
