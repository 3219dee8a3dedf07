"""zmx as a host, and the bridges that its older releases need.

- `zmx tail` drops every byte outside ASCII, so a journal's writer reads the daemon's socket itself.
  That connection could also carry input, but the writer only reads.
- Before 0.6 a daemon with any client answers no query of its program, so it gets no writer.
- zmx 0.4 has no input queue. A full terminal loses bytes or ends the session, so a bridge paces its
  input there.
- From 0.5 the last client to type leads. A bridge has the session's size, closes after each write,
  and signals the person's client to lead again.
- zmx draws nothing for a session's first client, so `attach` connects once before the person does.
"""
