"""The operating system: other programs, the process table, terminal devices, locks and files.

The flags below say what differs between Linux and macOS. No variable, option or file can change
them, since an agent could then switch off the evidence that a guard depends on.
"""

import os
import sys

IS_MACOS = sys.platform == "darwin"
IS_LINUX = sys.platform == "linux"

HAS_PROC = os.path.exists("/proc/self/stat")
HAS_MEMORY_FILES = hasattr(os, "memfd_create")
# Whether a terminal tells that a program is blocked in a read of it.
REPORTS_READERS = IS_LINUX
# Whether the C library takes the bytes 0x85 and 0xA0 for white space, even inside UTF-8 text.
HAS_HIGH_SPACE_BYTES = not IS_LINUX
# Whether a socket refuses connections while its queue is full, just as one that nobody holds does.
REFUSES_WHEN_FULL = not IS_LINUX
