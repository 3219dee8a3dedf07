"""Journals: each session's output, kept as lines of text on disk. files.py has the format.

One small process for each session, writer.py, takes the output from the host. It goes through
escapes.py (control sequences), line_buffer.py (lines) and recorder.py (marks and files). The writer
runs without site-packages, so all that it imports uses the standard library alone, and little of
that.

- Lines are drawn when they are written, so a range costs one segment and a search reads plain text.
- A reader first asks the writer to catch up, since the screen can show a command's end before the
  journal has its output.
- A host keeps in memory what its reader has not taken. So the writer reads at once, and drops what
  it cannot draw.
- A journal is exact while its session lives, as the scrollback is. Afterwards redaction.py masks
  its secrets on disk, and until that is done, as they are read.
- Waits check the head's checksum and use no inotify. They must poll the terminal's mode anyway, and
  this is the same on macOS.
"""
