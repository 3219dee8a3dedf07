"""Records an agent that the shell block has started, so that `restart` can bring it back.

All of it is read from the session's own first process. So whoever asks for the record has no say in
what it holds. The session stays its person's: it gets no owner.
"""

import os
import re
from collections.abc import Sequence

from surrogate import hosts
from surrogate.agents import arguments
from surrogate.agents.arguments import Syntax, UnclearPrompt
from surrogate.detect import conversation, dialog_request, foreground, state
from surrogate.detect.observation import Observation
from surrogate.history import noting
from surrogate.model import text
from surrogate.model.session import Session, Variables
from surrogate.model.settings import Settings
from surrogate.model.states import Kind, Status
from surrogate.store import escaped, launch_specs, session_state
from surrogate.store.launch_specs import LaunchSpec
from surrogate.store.session_state import Launch, Message
from surrogate.system import paths, polling, processes
from surrogate.verbs import launching
from surrogate.verbs.launching import Plan

NOBODY = ""  # No caller has this id, so none owns the session.
PROMPT = "(first prompt)"  # This stands in the stored command for a prompt, which is not kept.
SHOWS_WITHIN = 20.0  # An agent that has shown neither box nor dialog by then is recorded as it is.
PROMPTED_WITHIN = 120.0  # A dialog may hold a first prompt back, until its person answers.


def note(settings: Settings, pid: int) -> None:
    """Record the agent in the session with this first process, if that is the shell block's."""
    match processes.argv(pid):
        case [_, script, "hold", _, name, *argv] if argv and script.endswith("/session.sh"):
            # session.sh makes the same id.
            launch_id = f"{launch_specs.OF_BLOCK}{name.rpartition('-')[2]}-{pid}"
        case _:
            return
    session = next((each for each in hosts.sessions(settings) if each.pid == pid), None)
    profile = foreground.by_argv(argv[:1]).profile
    if not (session and profile and re.fullmatch(r"[\w-]+", launch_id)):
        return
    syntax, stored = arguments.syntax(profile.name), session_state.load(session)
    words = _without_prompts(syntax, argv[1:], processes.cwd(pid))
    if words is None or "launch" in stored or stored.get("agent_commands"):
        return
    if not (seen := _when_up(session)):
        return
    # The block writes the agent's status only into a file that is there. So it must be there first.
    exit_file = launch_specs.launch_file(settings, launch_id, launch_specs.EXIT)
    paths.make_folder(exit_file.parent)
    exit_file.touch(0o600)
    if not processes.get(seen.program.pid):
        return launch_specs.drop_exit(settings, launch_id)
    _record(seen, launch_id, [argv[0], *words])
    if syntax and (prompts := arguments.prompts(syntax, argv[1:])):
        _note_conversation(seen, prompts)


def _without_prompts(syntax: Syntax | None, words: Sequence[str], folder: str) -> list[str] | None:
    """The words to store. None if they begin no conversation, or a prompt could hide in them."""
    if not syntax:
        is_unclear = arguments.seems_prompted(words, lambda w: os.path.exists(f"{folder}/{w}"))
        return None if is_unclear else [*words]
    if not arguments.begins_conversation(syntax, words):
        return None
    try:
        return arguments.labelled(syntax, words, lambda prompt: PROMPT)
    except UnclearPrompt:
        kept, left_out = arguments.repeatable(syntax, words)
        return [*(option for option in syntax.worktree if option in left_out), *kept]


def _when_up(session: Session) -> Observation | None:
    """A look at the agent once it has started, since it may change its folder until then."""

    def look() -> Observation | None:
        seen = state.observe(session)
        return seen if seen.box or seen.dialog or seen.status == Status.ENDED else None

    seen = polling.until(look, SHOWS_WITHIN) or state.observe(session)
    return seen if seen.profile else None


def _record(seen: Observation, launch_id: str, argv: list[str]) -> None:
    session = seen.session
    given, folder = processes.environment(session.pid), processes.cwd(session.pid)
    variables = Variables(given, given, withheld=())
    secrets = launching.secret_variables(variables)
    spec = LaunchSpec(
        session=session_state.reference(session),
        name=session.name,
        argv=argv,
        folder=escaped(folder),
        path=escaped(given.get("PATH", os.defpath)),
        kind=Kind.AGENT,
        journal=True,
        variables=launching.variables_to_keep(variables, secrets),
        secrets=secrets,
    )
    launch = Launch(id=launch_id, owner=NOBODY, agent=None, is_job=False, tags={})
    launch_specs.announce_launch(session.settings, launch)
    launching.record(session, Plan(spec, launch, argv, folder))
    launching.save_transcript_hints(seen)
    launch_specs.expire_if_due(session.settings)


def _note_conversation(seen: Observation, prompts: Sequence[str]) -> None:
    """Note the conversation that has the first prompt. Without a hook, nothing later finds it."""
    pid, session = seen.program.pid, seen.session
    digest, started = text.digest_of_words("".join(prompts)), processes.started(pid)
    message = Message(id="", agent=pid, sent=started - 1, digest=digest)

    def is_settled() -> bool | None:
        now = state.observe(session)
        if now.hook or now.program.pid != pid:
            return True
        # While a question about its folder holds the prompt back, only a twin could have that.
        is_held = now.dialog and not dialog_request.is_permission(now)
        if found := None if is_held else conversation.holding(now, message):
            noting.note_look(now, session_state.load(session), str(found.path))
        return bool(found) or None

    polling.until(is_settled, PROMPTED_WITHIN)
