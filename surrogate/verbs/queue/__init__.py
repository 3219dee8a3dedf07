"""Messages that wait until an agent can take them, and the couriers that deliver them.

- Queues, recipes and keys go by a session's origin. That outlasts a restart, and a session that
  only takes the name has another.
- Each queue has its own courier, so one hung session holds up no other.
- A message is added and taken under the session's lock, which keeps the order between senders and
  the courier.
- A message's file is written before its first record and removed after its last. Whoever is killed,
  the file or the log tells what is true.
- A message that waits already is also held up by `restart`, `suspended`, `secret`, `input-off` and
  an unreadable `policy`. A new one is refused for those.
"""
