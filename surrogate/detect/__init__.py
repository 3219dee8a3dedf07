"""Finding out what a session is and what it is doing. Nothing in here changes one.

- Line editors change how the terminal maps Enter, and a builtin that reads keys does not. That
  tells a prompt from `read -n1`.
- Linux stamps a terminal's activity once in 8 s. Within that time only the host can tell of new
  output.
- The place of the last input is kept both as a cursor and as a watermark. A writer can die, and a
  full-screen program shows only on the screen.
"""
