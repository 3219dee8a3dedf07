"""A session's output as lines of text on disk. files.py has the format.

The writer is one small process for each session, and runs without site-packages. So `writer.py`
and all that it imports use the standard library alone, and little of that.

Output goes through scribe.py (markers), escapes.py (sequences), page.py (lines) and appending.py
(files).

- Lines are drawn when they are written, so a range costs one segment and a search reads plain text.
- A reader first asks the writer to catch up, since the screen can show a command's end before the
  journal has its output.
- A host keeps in memory what its reader has not taken. So the writer reads at once, and drops what
  it cannot draw.
- A journal is exact while its session lives, as the scrollback is. Then rewriting.py masks its
  secrets on disk, and until that is done redacted.py masks them as they are read.
- Waits check the head's checksum and use no inotify. They must poll the terminal's mode anyway, and
  this is the same on macOS.
"""
