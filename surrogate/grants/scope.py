"""Which sessions a grant covers, and in which folder.

A session is covered in one of two ways, and each is written down once:

- The grant names it by its origin, which a restart keeps and a new name does not change.
- A covered agent has started it with the grant's tags, in one of the grant's folders. Its launch
  says so. Tags that are set later count for nothing.

Either way it is covered only while the same kind of agent runs in the same folder. Folders are
stored as real paths, so a link that takes the place of one leads out of the grant.

An agent can have git put a worktree anywhere, and can forge the files that tell of one. So a
worktree that is made after the grant counts only where `new --worktree` puts it.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from surrogate import grants
from surrogate.detect import foreground
from surrogate.detect.foreground import Program
from surrogate.grants import Grant, Member
from surrogate.identity.rights import Actor
from surrogate.model.session import Session
from surrogate.store import escaped, session_state, unescaped
from surrogate.store.session_state import Covered, SessionState
from surrogate.system import paths, processes


def program_in(session: Session) -> Program:
    """The program that has the session's keyboard. No screen is read."""
    root = None if session.dead else processes.get(session.pid)
    return foreground.of(root) if root else Program()


def member(session: Session) -> Member | None:
    """What a grant that is given now holds for in this session. None if no agent runs there."""
    program = program_in(session)
    if not (program.profile and os.path.isdir(folder := processes.cwd(program.pid))):
        return None
    folder, home = os.path.realpath(folder), session.settings.home.resolve()
    return Member(
        origin=session_state.origin(session, session_state.load(session)),
        session=session_state.reference(session),
        agent=program.profile.name,
        folder=escaped(folder),
        worktrees=[
            escaped(each) for each in _in_worktrees(folder) if not home.is_relative_to(each)
        ],
    )


def is_planted(member: Member, state: SessionState) -> bool:
    """Whether an agent has started this session in a hidden folder, such as ~/.config or `.git`.

    A person who names only a tag has not chosen that folder.
    """
    is_agents = "launch" in state and state["launch"].get("agent")
    return bool(is_agents) and _has_hidden_part(Path(member["folder"]))


def later_worktrees(members: Sequence[Member]) -> list[list[str]]:
    """The `later_worktrees` of a grant with these members."""
    found = set()
    for folder in (unescaped(each["folder"]) for each in members):
        if (root := paths.git_root(folder)) and _repository(root):
            found.add((paths.worktrees_folder(root), os.path.relpath(folder, root)))
    return [[*map(escaped, pair)] for pair in sorted(found)]


def covered(grant: Grant, session: Session, state: SessionState) -> Covered | None:
    """What the grant holds for in this session, if it names it or was passed on to it."""
    origin = session_state.origin(session, state)
    named = next((each for each in grant["members"] if each["origin"] == origin), None)
    inherited = state["launch"].get("grants", {}) if "launch" in state else {}
    return named or inherited.get(grant["id"])


def own_folder(grant: Grant, session: Session, state: SessionState, program: Program) -> str | None:
    """The folder in which the grant covers this session's agent, or None if it does not."""
    its = covered(grant, session, state)
    if not (its and program.profile and program.profile.name == its["agent"]):
        return None
    worktrees = (path for each in grant["members"] if each is its for path in each["worktrees"])
    cwd, folders = Path(processes.cwd(program.pid)), map(unescaped, [its["folder"], *worktrees])
    return next(filter(cwd.is_relative_to, folders), None)


def passed_on(
    starter: Actor, folder: str, tags: Mapping[str, str], argv: Sequence[str]
) -> dict[str, Covered]:
    """The grants, by their ids, that hold for a session which this caller is about to start."""
    home = starter.agent and starter.agent["session"]
    lead = next((session for session in starter.own if session.key == home), None)
    if not (lead and tags and (in_force := grants.in_force(lead.settings))):
        return {}
    from surrogate.detect import launched_agent

    if not (started := launched_agent.agent_in(argv)):
        return {}
    state, program, folder = session_state.load(lead), program_in(lead), os.path.realpath(folder)
    return {
        grant["id"]: Covered(folder=escaped(folder), agent=started[1].name)
        for grant in in_force
        if grant["tags"]
        and grant["tags"].items() <= tags.items()
        and own_folder(grant, lead, state, program)
        and any(_is_plainly_in(folder, each) for each in _folders(grant, folder))
    }


def _folders(grant: Grant, wanted: str) -> Iterator[str]:
    """The grant's folders. Of the later worktrees, it has only the one that holds `wanted`."""
    for each in grant["members"]:
        yield from map(unescaped, [each["folder"], *each["worktrees"]])
    for pair in grant["later_worktrees"]:
        place, inner = map(unescaped, pair)
        for root in (Path(wanted), *Path(wanted).parents):
            is_its = str(root.parent) == place and _repository(str(root))
            if is_its and paths.worktrees_folder(str(root)) == place:
                yield str(root / inner)


def _is_plainly_in(folder: str, outer: str) -> bool:
    """Whether a folder is in another, with no hidden one between, such as `.git` or `.claude`."""
    path = Path(folder)
    return path.is_relative_to(outer) and not _has_hidden_part(path.relative_to(outer))


def _has_hidden_part(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _in_worktrees(folder: str) -> Iterator[str]:
    """The folder's counterpart in each other worktree of its repository.

    One in a hidden folder, such as ~/.config, is left out, as is one that holds this checkout. An
    agent may have made it with this very grant in view.
    """
    if not ((root := paths.git_root(folder)) and (repository := _repository(root))):
        return
    others = {repository.parent}
    for entry in repository.glob("worktrees/*/gitdir"):
        with suppress(OSError, ValueError):
            others.add(_named_in(entry).parent)
    for other in sorted(others):
        apart = other.relative_to(os.path.commonpath([root, other]))
        if apart.parts and not _has_hidden_part(apart) and _repository(str(other)) == repository:
            yield str(other / os.path.relpath(folder, root))


def _repository(root: str) -> Path | None:
    """The git folder that this checkout shares with its worktrees, if each names the other."""
    link = Path(root, ".git")
    if link.is_symlink():
        return None
    if link.is_dir():
        return link
    with suppress(OSError, ValueError):
        entry = _named_in(link)
        if entry.parent.name == "worktrees" and _named_in(entry / "gitdir") == link:
            return entry.parent.parent
    return None


def _named_in(file: Path) -> Path:
    """The real path that one of git's files names."""
    named = os.fsdecode(file.read_bytes()) if file.is_file() else ""
    return Path(os.path.realpath(file.parent / named.removeprefix("gitdir: ").rstrip("\n")))
