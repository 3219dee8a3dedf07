"""Masking secrets in text, command lines and tags, before they are stored or sent on.

A secret is found by one of RULES, or as text that a shell line feeds to a command that reads a
password. That search starts from the pipe or the redirection. Every pattern looks only a bounded
distance around, so the time taken grows only with the length of the text.
"""

import re
import shlex
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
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
    r"|[a-z_][a-z_.]{0,64}[(\[](?!REDACTED)"  # A call or an index.
    r"|(?:self|args|config|settings|options|process)\."
    rf"|[a-z_.]{{1,64}}\)[:,]?{_END}"  # A call's last argument.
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
        r"|(?-i:(?<=[A-Z]))="  # An environment variable.
        r"|(?<!key)=(?!\w{1,64},\s)"  # A query or an option, but no keyword argument.
        rf"""|(?<!key){_GIVEN}(?=["'][^\s"']{{4}}))"""
        rf"{_NO_REFERENCE}{_NO_CODE}{_VALUE}",
    ),
    Rule(_DOUBTFUL_CLUES, rf"(?i){_FLAG}{_DOUBTFUL} (?!-){_NO_REFERENCE}{_NO_PROSE}{_VALUE}"),
    Rule(  # Fish's `set -x`, csh's `setenv`, `aws configure set` and a .netrc.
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

# These find the text that a shell line feeds to a command that reads a password.
_NEAREST = 4  # So many commands before a pipe are tried as its source.
_IN_COMMAND = r"[^\n;&|]"
_SUDO_OPTION = r"""(?: -[ugpCD] (?:'[^'\n]{0,64}'|"[^"\n]{0,64}"|\S{1,64})| -[\w=-]{1,32})"""
_WRAPPER = (
    rf"(?:(?:sudo|doas|env|command|npx){_SUDO_OPTION}{{0,6}}|\w{{1,64}}=[^\s|]{{0,64}}"
    r"|(?:ssh|chroot|(?:docker|podman|kubectl) exec)(?: [^\s;&|]{1,64}){1,6}?) {1,4}['\"]?"
)
_PROGRAM = (
    rf"sudo{_SUDO_OPTION}{{0,6}} (?:-[A-Za-z]{{0,4}}S[a-z]{{0,4}}|--stdin)"
    r"|(?:ch|chg|smb|ht|vnc|mk|k)?passwd|su|kinit|cryptsetup|sshpass|ssh-add"
    r"|(?:gh|docker|podman|wrangler|gcloud) secrets? (?:set|create|put|versions add)"
    r"|(?:go)?pass insert|secret-tool store|keyring set|git credential(?:-\w{1,16})?"
    r"|(?:vault|docker|podman|npm|cargo|op) (?:login|signin)"
)
_SECRET_WORD = r"(?:pass(?:word|wd|phrase)?|token|secret|key)"
_OPTION = (
    rf"--[a-z-]{{0,24}}?{_SECRET_WORD}(?:-on|-from)?-stdin|--stdin-?{_SECRET_WORD}"
    rf"|--with-(?:token|api-key)|-pass(?:in|out)? (?:stdin|fd:0)"
    rf"|--[a-z-]{{0,24}}?{_SECRET_WORD}(?:-fd[ =]0|(?:-file)?[ =](?:-|/dev/stdin))"
)
_BY_NAME = rf"(?:{_WRAPPER}){{0,3}}(?:/[\w/]{{1,32}}/)?(?:{_PROGRAM})(?![\w./=-])"
_BY_OPTION = rf"(?:{_OPTION})(?![\w./-])"

_PIPE = rf"(?<!\|)\|(?=\s{{0,16}}+(?:{_BY_NAME}|{_IN_COMMAND}{{1,200}}? {_BY_OPTION}))"
_READER = rf"""(?:^|[;&|("'`]|\b(?:then|do|run) )\s{{0,16}}+{_BY_NAME}| {_BY_OPTION}"""
_QUOTED_WORD = r""""(?>(?:[^"\\]|\\.)*)"|'[^']*+'|\$\([^()]*+\)"""
_WORD = rf"(?>(?:{_QUOTED_WORD}|\\.|[^\s;&|])+)"
_PRINTER = r"(?<![\w.-])(?:echo|printf|print|yes)(?: +-[neErl-]{1,3}(?= ))* +"
_ARGUMENTS = rf"(?s){_WORD}(?>(?: +{_WORD})*)"
_FILTERS = rf"(?>(?:\s|\\\n)*)(?:\|(?>{_IN_COMMAND}{{1,200}})){{0,3}}"
_HERE = rf"""<<< *(?P<word>{_WORD})|<<-? ?['"]?(?P<mark>\w{{1,32}})(?P<rest>[^\n]{{0,200}})\n"""
# Variables, substitutions and printf's format say where a secret is, and are none.
_NO_SECRET = (
    r"""(?>(?:[\s"':]|\\n|%[sb]|\$\{\w+\}|\$\([^()]*+\)"""
    r"|\$(?:[A-Z_][A-Z0-9_]*+|[a-z_]++|\d)(?!\w))*)"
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
    """Whether the text may hold a secret. It is far quicker than `redact`."""
    lower = text.lower()
    return any(clue in lower for rule in RULES for clue in rule.clues) or _may_feed(text)


def is_secret_variable(name: str, value: str) -> bool:
    """Whether a variable holds a secret, by the rules of the audit log."""
    line = f"{name}={value}"
    return redact(line) != line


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
        for start, end in (*_piped(text), *_redirected(text)):
            if not re.fullmatch(_NO_SECRET, text[start:end]):
                yield start, end
    if depth and ("'\"'" in text or "\\'" in text):
        yield from _spans_inside_quotes(text, depth - 1)


def _spans_inside_quotes(text: str, depth: int) -> Iterator[Span]:
    """The secrets that show once each escaped apostrophe is read as a plain one."""
    # For each one: where it is in the shorter text, and how much has been dropped so far.
    places, lost = [], [0]
    for escape in re.finditer(_APOSTROPHE, text):
        places.append(escape.start() - lost[-1])
        lost.append(lost[-1] + len(escape[0]) - 1)
    for start, end in spans(re.sub(_APOSTROPHE, "'", text), depth) if places else ():
        yield start + lost[bisect_left(places, start)], end + lost[bisect_left(places, end)]


def masked(text: str, found: Iterable[Span]) -> str:
    """The text with one mask for each span, or for each group of spans that overlap."""
    pieces: list[str] = []
    done = 0
    for start, end in sorted(found):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _piped(text: str) -> Iterator[Span]:
    start = 0
    for pipe in re.finditer(_PIPE, text) if "|" in text else ():
        for first, last in _printed(text[start : pipe.start()]):
            yield start + first, start + last
        start = pipe.end()


def _printed(before: str) -> Iterator[Span]:
    """The arguments of the commands whose output leaves this text through a pipe at its end."""
    # A group such as `(echo a; echo a)` sends all that it prints.
    grouped = re.search(r"(?<![$\w])(?:\(|\{ )([^()]{1,400})[)}]\s*\Z", before[-500:])
    # Its opening brace may have scrolled off the screen.
    grouped = grouped or re.fullmatch(r"[^(){]*;\s*\}\s*", before[-500:])
    group = len(before) - len(grouped[0]) if grouped else len(before)
    for printer in list(re.finditer(_PRINTER, before))[: -_NEAREST - 1 : -1]:
        in_group = grouped and printer.start() >= group
        end = len(before.rstrip()) - 1 if in_group else len(before)
        arguments = re.compile(_ARGUMENTS).match(before, printer.end(), end)
        if arguments and in_group:
            yield arguments.span()
        elif arguments and re.compile(_FILTERS).fullmatch(before, arguments.end()):
            yield arguments.span()
            return


def _redirected(text: str) -> Iterator[Span]:
    """Here-strings, and the bodies of here-documents."""
    done = 0
    for here in re.finditer(_HERE, text) if "<<" in text else ():
        if here.start() < done or not _is_read_as_password(text, here):
            continue
        if here["word"]:
            yield here.span("word")
            continue
        ending = re.compile(rf"\n\t*{here['mark']}(?![\w:])").search(text, here.end() - 1)
        done = ending.start() if ending else len(text)
        yield here.end(), done


def _is_read_as_password(text: str, here: re.Match[str]) -> bool:
    before = text[max(0, here.start() - 200) : here.start()].rpartition("\n")[2]
    after = text[here.end() : here.end() + 200] if here["word"] else here["rest"]
    reads = re.search(rf"(?:{_READER}){_IN_COMMAND}*\Z", before)
    return bool(reads or re.match(rf"{_IN_COMMAND}*?(?:{_PIPE}| {_BY_OPTION})", after))


def masked_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags as they are stored and shown."""
    return dict(_masked(key, value) for key, value in tags.items())


def tags_match(wanted: Mapping[str, str], stored: Mapping[str, str]) -> bool:
    """Whether each wanted tag is among the stored ones, as it was given or as it is shown."""
    return all(tag in stored.items() or _masked(*tag) in stored.items() for tag in wanted.items())


@lru_cache
def _masked(key: str, value: str) -> tuple[str, str]:
    # The key can be what marks the value as a secret, as in `password=hunter2`.
    shown = redact(f"{key}={value}")
    in_context = shown.removeprefix(f"{key}=") if shown.startswith(f"{key}=") else value
    return _told_apart(key, redact(key)), _told_apart(value, redact(in_context))


def _told_apart(text: str, shown: str) -> str:
    """Add a fingerprint to a masked text. Otherwise one secret would select, and prune, another's.

    The hash is slow and cut short, so that it is of little use for guessing a password.
    """
    if shown == text:
        return text
    import hashlib

    secret = text.encode(errors="surrogatepass")
    return f"{shown}#{hashlib.pbkdf2_hmac('sha256', secret, b'surrogate tag', 100_000, 4).hex()}"
