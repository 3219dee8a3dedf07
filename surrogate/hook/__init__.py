"""The hook that agents call, and the records by which it talks to senders.

An agent holds a tool call's dialog back until its hook returns. The interlock builds on that:

    the hook, before a tool call            a sender, before a key in mid-turn
    1. writes a mark                        1. writes a claim
    2. waits while there is a claim         2. presses only if there is no mark

Each writes before it reads, so at least one of them sees the other. Either the sender presses
nothing, or the hook holds the dialog back until the key has been read.

The hook fails open for its agent, so each failure must leave senders barred:

- A hook that is killed is run again by its launcher. It then leaves a mark with no request.
- A hook that cannot write leaves a process that locks the folder, which bars senders too.
- A hook whose launcher, program or settings change may miss a call. That bars senders for the turn.
- A launcher that cannot run the hook changes its own time, and then waits as the hook would.
- A hook waits for a bounded time. A claim is good for much less, and each write has a timeout.
- A sender that is killed leaves its claim, and the hook waits until that expires.

The hook starts twice for each tool call, so these modules import little.
"""
