"""A session's output as lines of text on disk. docs/journal.md describes the files.

The writer is one small process for each session, and runs without site-packages. So `writer.py`
and all that it imports use the standard library alone, and little of that.
"""
