"""`FOLDER`: the process that the hook starts when its agent has news for the session's history."""

import sys

from surrogate import history
from surrogate.api import this_process
from surrogate.history import hook_feed
from surrogate.model.caller import Via

# A history expires only once its end is written, and on some machines nothing but hooks ever runs.
MOST_UNSETTLED = 50


def main(folder: str) -> None:
    context = this_process.context(Via.CLI, this_process.settings())
    hook_feed.follow(context, folder)
    if len(history.with_ended_process(context.settings)) > MOST_UNSETTLED:
        from surrogate.verbs import ends

        ends.settle(context.settings)


if __name__ == "__main__":
    main(*sys.argv[1:])
