"""Finding the text that a shell line feeds to a command that reads a password.

The search starts from the pipe or the redirection, and reads each part of the text a few times
at most.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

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
_QUOTED = r""""(?>(?:[^"\\]|\\.)*)"|'[^']*+'|\$\([^()]*+\)"""
_WORD = rf"(?>(?:{_QUOTED}|\\.|[^\s;&|])+)"
_PRINTER = r"(?<![\w.-])(?:echo|printf|print|yes)(?: +-[neErl-]{1,3}(?= ))* +"
_ARGUMENTS = rf"(?s){_WORD}(?>(?: +{_WORD})*)"
_FILTERS = rf"(?>(?:\s|\\\n)*)(?:\|(?>{_IN_COMMAND}{{1,200}})){{0,3}}"
_HERE = rf"""<<< *(?P<word>{_WORD})|<<-? ?['"]?(?P<mark>\w{{1,32}})(?P<rest>[^\n]{{0,200}})\n"""
# Variables, substitutions and printf's format say where a secret is, and are none.
_NO_SECRET = (
    r"""(?>(?:[\s"':]|\\n|%[sb]|\$\{\w+\}|\$\([^()]*+\)"""
    r"|\$(?:[A-Z_][A-Z0-9_]*+|[a-z_]++|\d)(?!\w))*)"
)


def spans(text: str) -> Iterator[Span]:
    for start, end in (*_piped(text), *_redirected(text)):
        if not re.fullmatch(_NO_SECRET, text[start:end]):
            yield start, end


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
