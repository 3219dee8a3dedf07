"""Gives sessions their aliases, and turns the name that a caller wrote into exactly one session."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import xxhash

from surrogate.model.errors import BadInput, Failed, command
from surrogate.model.session import Session, Sessions

LONGEST_NAME = 48

# Aliases are made of these words. Any change to the lists would rename every session.
_ADJECTIVES = """
able agile airy alert amber ample apt arctic ashen astute autumn avid azure balmy blithe blond
blue bold bonny brainy brassy brave breezy brief bright brisk broad bronze brown bubbly burly busy
calm candid canny careful casual cheery chief chilly civic civil classy clean clear clever cloudy
coastal cobalt comfy cool copper coral cosmic cozy crafty creamy crimson crisp curious curly
dainty dapper daring dashing deep deft dewy direct downy dreamy dry dusky dusty eager early
earnest earthy easy elder epic equal even exact extra fabled fair famous fancy fast fearless
festive fiery fine firm fleet floral fluent fluffy flying foggy fond frank free fresh frosty
frugal funny fuzzy gallant gentle giant gifted glad glassy glossy golden good grand grassy great
green grey groovy handy happy hardy hazy hearty heroic hidden hilly honest hopeful humble icy
ideal indigo inner iron ivory jade jaunty jazzy jolly jovial joyful keen kind large lavish leafy
lean level light lilac limber lithe lively lofty loyal lucid lucky lunar lush magic major marble
mellow merry mighty mild minty misty modern modest mossy native neat nifty nimble noble northern
novel oaken olive open orange patient peppy perky placid plain plucky plush polar polite prime
prompt proud pure purple quaint quick quiet rainy rapid rare ready regal robust rocky rosy round
royal ruby rugged rustic sandy savvy scarlet serene sharp shiny silent silky silver simple sleek
smart smooth snappy snowy snug soft solar solid sonic spry stable starry steady stoic stormy
sturdy subtle sunny sweet swift tall tawny teal tender tidal tidy tiny true trusty upbeat urban
valiant vast velvet violet vivid warm wavy wild windy wise witty woolly young zesty zippy
"""

_NOUNS = """
acorn alder alpaca anchor antler apple arrow aspen badger bamboo banjo barley basil bay beacon
beagle bear beaver bee beech beetle bell berry birch bison bloom bluff boat bobcat boulder breeze
brook buffalo cabin cactus camel candle canoe canyon caribou castle cedar cello cheetah cherry
cliff clover cobra comet compass condor cougar cove coyote crab crane creek cricket crow cypress
dahlia daisy deer delta dingo dolphin dove dragon drum duck dune eagle egret elk elm ember emu
falcon fennel fern ferret fiddle field fig finch fir fjord flame flute forest fox frog gannet
garden gazelle gecko geyser gibbon ginger glacier glade glen goat gopher grape grouse grove gull
hamster harbor hare harp hawk hazel heath heron hill hippo holly horse husky ibex ibis iguana
impala inlet iris island ivy jackal jaguar jasmine jay juniper kayak kelp kestrel kettle kite kiwi
koala lagoon lake lantern larch lark laurel lemon lemur leopard lily lime lion lizard llama
lobster lotus lynx macaw magpie mango manta maple marlin marmot marsh marten meadow melon mesa
meteor mink minnow mole moon moose moth mouse myrtle nebula newt oak oasis ocean ocelot opal orbit
orca orchid oriole osprey otter owl oyster palm panda panther parrot peach pear pebble pecan
pelican penguin pepper petrel piano pigeon pike pine planet plover plum pond pony poplar poppy
prairie puffin puma quail quartz quince rabbit radish raven reed reef rhino ridge river robin
rocket rook rowan sable saffron sage salmon seal shrew sloth snail sparrow spruce squid star stoat
stork summit swan tapir tern thistle thrush tiger toad topaz toucan trout tulip tundra turtle
valley viola vole walnut walrus weasel whale willow wolf wombat wren yak yew zebra
"""

ADJECTIVES = _ADJECTIVES.split()
NOUNS = _NOUNS.split()


def derived_aliases(seed: str) -> tuple[str, str]:
    """The short alias, and the long one that tells apart two sessions that share it."""
    digest = xxhash.xxh64_intdigest(seed.encode())
    rest, adjective = divmod(digest, len(ADJECTIVES))
    short = f"{ADJECTIVES[adjective]}-{NOUNS[rest % len(NOUNS)]}"
    return short, f"{short}-{digest >> 48:04x}"


def with_aliases(sessions: Sequence[Session], chosen: Mapping[str, str]) -> list[Session]:
    """Give each session the alias to show. On another server than the caller's, it names that.

    Two servers can have the same alias, so a bare one could reach a stranger once its session ends.
    """
    groups: dict[str, list[Session]] = {"": []}
    for session in sessions:
        groups.setdefault(_scope(session), []).append(session)
    here, *others = (_with_own_aliases(group, chosen) for group in groups.values())
    return here + [session.as_listed() for group in others for session in group]


def _with_own_aliases(sessions: Sequence[Session], chosen: Mapping[str, str]) -> list[Session]:
    """Give each session the alias that was chosen for it, or else a derived, unique one."""
    derived = [derived_aliases(session.seed) for session in sessions]
    uses = Counter(short for short, _ in derived)
    for session, (short, _) in zip(sessions, derived, strict=True):
        uses.update({session.name, *session.other_names, chosen.get(session.key, "")} - {short})
    named = []
    for session, (short, long) in zip(sessions, derived, strict=True):
        alias = chosen.get(session.key)
        if alias is None or uses[alias] > 1:
            alias = short if uses[short] == 1 else long
        names = (*session.other_names, short, long, chosen.get(session.key, short))
        named.append(session._replace(alias=alias, other_names=names))
    return named


class Taken:
    """The names in use, for telling sessions that have gone from newer ones.

    A new tmux server repeats pane ids, and zmx has only names, so an alias can come again.
    """

    def __init__(self, listed: Iterable[Session]) -> None:
        self._keys: set[str] = set()
        self._names: set[tuple[str, str]] = set()
        for session in listed:
            self._note(session)

    def add(self, gone: Session) -> Session:
        """The session with a suffix on its name and its alias, if another has either.

        It answers to the names with the suffix at any time, so they stay good in advice.
        """
        suffix = f"-{xxhash.xxh64_intdigest(gone.key.encode()) >> 48:04x}"
        usual = gone.name, gone.own_alias
        name, alias = (each[: LONGEST_NAME - len(suffix)] + suffix for each in usual)
        gone = gone._replace(other_names=(*gone.other_names, *usual, name, alias))
        if gone.key not in self._keys and self._names & {(_scope(gone), each) for each in usual}:
            gone = gone._replace(name=name, alias=alias).as_listed()
        self._note(gone)
        return gone

    def _note(self, session: Session) -> None:
        self._keys.add(session.key)
        self._names |= {(_scope(session), each) for each in (*_names(session), session.own_alias)}


def _scope(session: Session) -> str:
    """The server among whose sessions its names must be unique, or "" for the caller's."""
    return session.socket if session.is_elsewhere else ""


def is_plain(name: str) -> bool:
    return bool(re.fullmatch(rf"[A-Za-z0-9_][A-Za-z0-9_-]{{0,{LONGEST_NAME - 1}}}", name))


def title(alias: str, name: str) -> str:
    """What a person knows a session by: an alias that was chosen, else a name that tells more."""
    adjective, noun, *_ = [*re.split("[-+@]", alias), ""]
    is_derived, (own, _, machine) = adjective in ADJECTIVES and noun in NOUNS, name.partition("@")
    tells_more = is_plain(own) and not own.isdecimal() and machine == alias.partition("@")[2]
    return name if is_derived and tells_more else alias


def both(alias: str, name: str) -> str:
    """The title and the alias, for a notice. Both are plain, so neither can hold markup."""
    return alias if (known := title(alias, name)) == alias else f"{known} ({alias})"


def check_chosen(name: str, what: str) -> None:
    """Refuse a name that is not plain: it goes into messages, commands and socket paths."""
    if not is_plain(name):
        rule = f"up to {LONGEST_NAME} of A-Z, a-z, 0-9, _ and -, with no dash first"
        raise BadInput(f"{name[:80]!r} cannot be {what}: use {rule}")


def neighbours(session: Session, listed: Iterable[Session]) -> list[Session]:
    """The others that callers on its server reach by a bare name, which must differ from its."""
    others = (other for other in listed if other.key != session.key)
    if session.is_elsewhere:
        return [other for other in others if other.socket in ("", session.socket)]
    return [other for other in others if not other.is_elsewhere]


def check_free(name: str, sessions: Sequence[Session]) -> None:
    if any(is_called(session, name) for session in sessions):
        raise Failed("name-taken", f"a session is already called {name}", next=[command("list")])


def is_called(session: Session, name: str) -> bool:
    """Whether a caller on its own server could mean it by this name."""
    return name in (names := _names(session)) or name.removeprefix(f"{session.host}:") in names


def fitting(name: str, sessions: Sequence[Session]) -> list[Session]:
    """The sessions that a name could mean. One on the caller's server rules out other servers."""
    here = [s for s in sessions if is_called(s, name) and not s.is_elsewhere]
    return here or [s for s in sessions if s.socket and _is_known_everywhere_as(s, name)]


def _names(session: Session) -> tuple[str, ...]:
    return session.name, session.handle, session.key, *session.other_names


def _is_known_everywhere_as(session: Session, name: str) -> bool:
    """Whether the name means it from any server. A bare name, alias or pane id never does."""
    if name.startswith(start := f"tmux/{session.server}:"):
        return name.removeprefix(start) in _names(session)
    return name in (session.key, session.wide_alias)


def resolve_or_recall(
    name: str, listed: Sequence[Session], gone: Callable[[], Iterable[Session]]
) -> Session:
    """Like `resolve`, but a name that no listed session has may mean the first such of `gone`."""
    may_be_listed = fitting(name, listed) or why_silent(name, listed)
    if not may_be_listed and (past := fitting(name, list(gone()))):
        return next((session for session in listed if session.key == past[0].key), past[0])
    return resolve(name, listed)


def resolve(name: str, sessions: Sequence[Session]) -> Session:
    """The one session that a name means. Any other outcome is an error that says what to try."""
    found, silence = fitting(name, sessions), why_silent(name, sessions)
    if len(found) == 1:
        return found[0]
    if len(found) > 1:
        listed = ", ".join(f"{s.alias} ({s.source}:{s.name})" for s in found)
        raise Failed(
            "ambiguous",
            f"{name!r} fits {len(found)} sessions; name one of {listed}",
            next=[command("read", session.alias) for session in found],
        )
    if silence:
        message = f"{silence}, and no other host has a session named {name!r}"
        raise Failed("unresponsive", message, next=[command("doctor")])
    if meant := [s.full_name for s in sessions if s.is_elsewhere and is_called(s, name)][:5]:
        message = f"no session on this tmux server is named {name!r}; write {' or '.join(meant)}"
        raise Failed("not-found", message, next=[command("read", each) for each in meant])
    message = f"no session is named {name!r}{_nearest(name, sessions)}"
    own, _, machine = name.rpartition("@")
    next_commands = [command("list")]
    if own:
        message += f"; {machine[:60]!r} is no machine in machines.toml"
        next_commands.append(command("machines"))
    raise Failed("not-found", message, next=next_commands)


def why_silent(name: str, sessions: Sequence[Session]) -> str:
    """The cause, if a host or server that this name could be on did not answer."""
    silent = sessions.silent if isinstance(sessions, Sessions) else {}
    causes = (
        cause
        for source, cause in silent.items()
        if "/" not in source
        or name.startswith(f"{source}:")
        or name.endswith(source.replace("tmux/", "+", 1))
    )
    return next(causes, "")


def _nearest(name: str, sessions: Sequence[Session]) -> str:
    import difflib

    names = [word for session in sessions for word in (session.full_name, session.alias)]
    close = difflib.get_close_matches(name[:200], names, n=1, cutoff=0.4)
    return f"; the nearest is {close[0]!r}" if close else ""
