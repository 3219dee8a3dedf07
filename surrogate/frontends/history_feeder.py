"""`FOLDER`: the process that the hook starts when its agent has news for the session's history."""

import sys

from surrogate.api import this_process
from surrogate.history import hook_feed
from surrogate.model.caller import Via

if __name__ == "__main__":
    hook_feed.follow(this_process.context(Via.CLI, this_process.settings()), sys.argv[1])
