"""Taking secrets out of text before it is stored or sent on.

Every look around is bounded, so that the time taken grows only with the length of the text.
"""

import re
import shlex
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from surrogate.model import sign_in_links

Span = tuple[int, int]

MASK = "[REDACTED]"


class Rule(NamedTuple):
    clues: tuple[str, ...]  # The pattern is compiled only if the lower-cased text has one.
    pattern: str  # Its group `secret` is masked.


# A name such as TOKEN_FILE or password_length says something about a secret, and is none.
_ABOUT = (
    r"file|path|dir|url|uri|name|type|count|len|limit|size|stdin|env|prompt|sock|mode|method|fd\b"
)
_SUFFIX = rf"(?:[_-](?!{_ABOUT})\w{{1,20}})?"
# These names mean a secret wherever they stand. The doubtful ones are everyday words too.
_SURE = (
    r"(?:pass(?:word|wd|phrase)|(?<=[_-])secret|(?:auth|access|api|refresh)[_-]?token"
    rf"|(?:api|access|secret|private|signing|license|encryption)[_-]?key){_SUFFIX}"
)
_DOUBTFUL = (
    rf"(?:(?:(?<![a-z])(?:pass|auth)|(?<=[_-])(?:pwd|key)|secret|token|credentials?){_SUFFIX}"
    r"|(?<![a-z])(?:pw|psk|passcode|(?:db|root|admin|bind|user)(?:pwd?|pass)))"
)
_SURE_CLUES = ("passw", "passphrase", "secret", "token", "key")
_DOUBTFUL_CLUES = ("pass", "auth", "pw", "psk", "_key", "-key", "secret", "token", "credential")

# The ways to write an apostrophe inside single quotes: two for a POSIX shell, and one for fish.
_APOSTROPHE = r"""'"'"'|'\\''|\\'"""
_DEEPEST_QUOTING = 4
_QUOTED = (
    r""""(?![\s"),;])(?>(?:[^"\\\n]|\\.)+)"?"""
    r"""|'(?![\s'),;])(?>(?:[^'\n]|'"'"'|'\\'')+)'?"""
)
_IN_QUOTED_JSON = r'\\"[^"\n]++"'
_VALUE = rf"""(?P<secret>{_QUOTED}|{_IN_QUOTED_JSON}|[^\s"';&|]++)"""
_END = r"(?:[\s\"';&|]|$)"
_NO_REFERENCE = rf"""(?!"?\$(?:[({{]|(?-i:[A-Z_][A-Z0-9_]{{0,64}}){_END})|<\w{{1,32}}>)"""
_NO_CODE = (
    r"(?![=:>{(]"
    r"|[a-z_][a-z_.]{0,64}[(\[](?!REDACTED)"  # This is a call or an index.
    r"|(?:self|args|config|settings|options|process)\."
    rf"|[a-z_.]{{1,64}}\)[:,]?{_END}"  # This is a call's last argument.
    rf"|(?:true|false|none|null|nil|str|string|bytes|int|bool)[,):]{{0,2}}{_END})"
)
_NO_PROSE = (
    r"(?!(?:a|an|the|to|is|was|in|on|for|from|of|and|or|with|not|no|now|too|still|it|that|this"
    r"|you|your|my|set|wrong|empty|weak|(?:in)?correct|(?:in)?valid|optional|only|never|always"
    rf"|required|needed|missing|expired|stored|saved|hashed|used|shown)[.,:!?]?{_END})"
)
# Letters with a digit, or a very long word. Text is redacted again as it grows, hence the mask.
_RANDOM = r"""(?=(?=\S{0,64}?\d)(?=\S{0,64}?[a-z])[^\s/:]{6}|["']?[a-z]{20}|\[REDACTED)"""
_GIVEN = r"""\\?["']?[ \t]{0,16}(?::=|=>|[=:])[ \t]{0,16}+"""
_ARGUMENT = rf"(?!-){_NO_REFERENCE}{_VALUE}"
_FLAG = r"(?<!\S)(?!--with-(?:token|api-key) <|-pass stdin\b)--?[\w-]{0,30}?"

_LOGINS = "az|docker|podman|buildah|skopeo|nerdctl|oras|crane auth|helm registry|oc|cf|ibmcloud"

TOKEN_PREFIXES = (
    *("sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
    *("github_pat_", "glpat-", "xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-", "npm_", "pypi-"),
    *("hf_", "gsk_", "xai-", "dop_v1_", "hvs.", "ya29.", "AIza", "SG.", "AGE-SECRET-KEY-"),
)
_TOKEN = (
    rf"(?:{'|'.join(map(re.escape, TOKEN_PREFIXES))})"
    r"(?=[\w.-]{0,64}?(?:\d|[A-Za-z]{14}))[\w.-]{16,}"  # npm_config_registry_url must not match.
)

RULES = (
    Rule(
        ("private key",),
        r"(?s)(?P<secret>-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{1,60}-----|\Z))",
    ),
    Rule((sign_in_links.OPENING, sign_in_links.KEY_OPENING), r"(?P<secret>sg(?:link|key)_\w{8,})"),
    Rule(("eyj",), r"(?<![\w-])(?P<secret>eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"),
    Rule(tuple(map(str.lower, TOKEN_PREFIXES)), rf"(?<![\w-])(?P<secret>{_TOKEN})"),
    Rule(("akia", "asia"), r"\b(?P<secret>A[KS]IA[0-9A-Z]{16})\b"),
    Rule(
        ("hooks.slack.com", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]+)",
    ),
    Rule(("://",), r"://[^\s/:]{0,256}:(?!\$)(?P<secret>[^\s/]{1,256})@"),
    Rule(  # A password can hold a slash, but a port and a path are none.
        ("://",),
        r"""://[\w.%+-]{0,256}:(?![$<{]|\d{0,5}/|(?i:port)/)(?P<secret>[^\s@"']{1,256})@""",
    ),
    Rule(  # A token can stand in a user's place, but a short lower-case name is none.
        ("://",),
        r"\b(?:https?|wss?|rediss?|nats)://(?![a-z._-]{1,15}[:@])"
        r"(?P<secret>[\w.~%+=-]{1,2048}+)(?::|:x-oauth-basic)?@",
    ),
    Rule(("sig=", "signature="), r"(?i)[?&](?:sig|[\w-]{0,12}signature)=(?P<secret>[\w%+/=-]+)"),
    Rule(
        ("authorization",),
        rf"""(?i)authorization{_GIVEN}["']?(?:(?:bearer|basic|token) |{_RANDOM})"""
        rf"""{_NO_REFERENCE}(?P<secret>[^\s"']+)""",
    ),
    Rule(("cookie",), r"""(?i)cookie["']?: ?["']?(?P<secret>[\w.-]{1,64}=[^\n"']+)"""),
    Rule(("bearer",), rf"(?i)\bbearer {_RANDOM}(?P<secret>[\w.~+/=-]{{16,}})"),
    Rule(_SURE_CLUES, rf"(?i){_SURE}{_GIVEN}{_NO_REFERENCE}{_NO_CODE}{_NO_PROSE}{_VALUE}"),
    Rule(_SURE_CLUES, rf"(?i){_FLAG}{_SURE} (?!-){_NO_REFERENCE}{_NO_PROSE}{_VALUE}"),
    Rule(
        _DOUBTFUL_CLUES,
        rf"(?i){_DOUBTFUL}(?:{_GIVEN}{_RANDOM}"
        r"|(?-i:(?<=[A-Z]))="  # This is an environment variable.
        r"|(?<!key)=(?!\w{1,64},\s)"  # This is a query or an option, but no keyword argument.
        rf"""|(?<!key){_GIVEN}(?=["'][^\s"']{{4}}))"""
        rf"{_NO_REFERENCE}{_NO_CODE}{_VALUE}",
    ),
    Rule(_DOUBTFUL_CLUES, rf"(?i){_FLAG}{_DOUBTFUL} (?!-){_NO_REFERENCE}{_NO_PROSE}{_VALUE}"),
    Rule(  # This is for fish's `set -x`, csh's `setenv`, `aws configure set` and a .netrc.
        (*_SURE_CLUES, "_pass"),
        rf"(?i)(?:{_SURE}|(?<=_){_DOUBTFUL}) {_RANDOM}{_NO_REFERENCE}{_VALUE}",
    ),
    Rule(
        ("set -", "setenv "),
        rf"(?i)\bset(?:env| -\w{{1,4}}) \w{{0,40}}?(?:{_SURE}|{_DOUBTFUL}) {_NO_REFERENCE}{_VALUE}",
    ),
    Rule(("password is ",), rf"(?i)password is {_NO_PROSE}{_VALUE}"),
    Rule(("identified by ", "password '"), rf"(?i)(?:identified by|password) (?='){_VALUE}"),
    Rule(("curl",), rf"(?<!\S)(?:-u|--user)[ =]?[\"']?[\w.@-]{{1,64}}:{_NO_REFERENCE}{_VALUE}"),
    Rule(("mysql", "mariadb"), rf"\b(?:mysql|mariadb)[^\n;&|]{{0,200}}? -p{_VALUE}"),
    Rule(
        ("sshpass", " login", "mongo"),
        rf"\b(?:sshpass|(?:(?:{_LOGINS}) login|mongo(?:sh|dump|restore))[^\n;&|]{{0,200}}?)"
        rf" -p ?{_ARGUMENT}",
    ),
    Rule(("sqlcmd", "zip "), rf"\b(?:sqlcmd|(?:un)?zip)[^\n;&|]{{0,200}}? -P {_ARGUMENT}"),
    Rule(("ldap",), rf"\bldap[a-z]{{3,6}}\b[^\n;&|]{{0,200}}? -w {_ARGUMENT}"),
    Rule(("redis-cli",), rf"\bredis-cli[^\n;&|]{{0,200}}? -a {_NO_REFERENCE}{_VALUE}"),
)


def redact(text: str) -> str:
    return masked(text, spans(text))


def after(earlier: str, text: str) -> str:
    """The text without its secrets, given the start of its line, which is already redacted."""
    shift = len(earlier)
    found = [(max(0, a - shift), b - shift) for a, b in spans(earlier + text) if b > shift]
    if earlier.endswith(MASK) and (rest := re.match(r"[\w.+/=~-]+", text)):
        found.append(rest.span())
    return masked(text, found)


def has_clue(text: str) -> bool:
    """A quick look. If it is false, the text has no secret."""
    lower = text.lower()
    return any(clue in lower for rule in RULES for clue in rule.clues) or _may_feed(text)


def _may_feed(text: str) -> bool:
    return "|" in text or "<<" in text


def command_line(words: Sequence[str]) -> str:
    """The words quoted for a shell, with their secrets masked. `redact` leaves it as it is."""
    # With nothing in a word that could end a value, a value reaches to the end of its word.
    solid = " ".join(re.sub(r"""[\s"';&|]""", "\0", word) for word in words)
    across = sorted(spans(solid), reverse=True)
    safe, start = [], 0
    for number, word in enumerate(words):
        found = list(spans(word))
        while across and across[-1][0] < start + len(word):
            first, last = (position - start for position in across.pop())
            # In a script or a sentence, what follows a secret is no part of it.
            if not (re.search(r"\s", word[: max(0, first)]) or _is_script(words, number)):
                found.append((max(0, first), last))
        safe.append(masked(word, found))
        start += len(word) + 1
    line = shlex.join(safe)
    for _ in range(_DEEPEST_QUOTING):  # Masking a quoted value can join it to what follows.
        line, before = redact(line), line
        if line == before:
            break
    return line


def _is_script(words: Sequence[str], number: int) -> bool:
    after_flag = number > 0 and re.fullmatch(r"-[a-z]{0,3}c|--command", words[number - 1])
    return bool(after_flag) or (words[0] in ("ssh", "watch") and " " in words[number])


def spans(text: str, depth: int = _DEEPEST_QUOTING) -> Iterator[Span]:
    """Where the secrets are. The spans come in no order, and may overlap."""
    lower = text.lower()
    for clues, pattern in RULES:
        if any(clue in lower for clue in clues):
            yield from (match.span("secret") for match in re.finditer(pattern, text))
    if _may_feed(text):
        from surrogate.audit import password_input

        yield from password_input.spans(text)
    if depth and ("'\"'" in text or "\\'" in text):
        yield from _spans_inside_quotes(text, depth - 1)


def _spans_inside_quotes(text: str, depth: int) -> Iterator[Span]:
    """Those that show once each escaped apostrophe is read as a plain one."""
    # For each one: where it is in the shorter text, and how much has been dropped so far.
    places, lost = [], [0]
    for escape in re.finditer(_APOSTROPHE, text):
        places.append(escape.start() - lost[-1])
        lost.append(lost[-1] + len(escape[0]) - 1)
    for start, end in spans(re.sub(_APOSTROPHE, "'", text), depth) if places else ():
        yield start + lost[bisect_left(places, start)], end + lost[bisect_left(places, end)]


def masked(text: str, found: Iterable[Span]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(found):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join(pieces) + text[done:]
