"""Every secret here is invented, and built from pieces so that no scanner takes it for real."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.secret_samples import HOSTILE, NAMED, RANDOM_ONLY

from surrogate.audit.redact import MASK, command_line, redact
from surrogate.model.text import MAX_BYTES

BODY = "q7Zk" + "2mXv9Lp4" * 4
WORD = "sword" + "fish"
JWT = ".".join(["ey" + "JhbGciOiJIUzI1NiJ9", "ey" + "JzdWIiOiIxMjMifQ", BODY])
PREFIXES = ["sk-", "sk-ant-api03-", "sk-or-v1-", "sk_live_", "ghp_", "github_pat_", "glpat-"]
PREFIXES += ["xoxb-", "npm_", "pypi-", "hf_", "AIza", "ya29.", "hvs.", "SG.", "AGE-SECRET-KEY-"]

UNTOUCHED = [
    "Please review the auth module and pass the token to the parser.",
    "The password is required, and the password is not shown.",
    "Here is the secret: keep functions short.",
    "One note on auth: the tests pass: 12 of them.",
    "PASS: test_login",
    "authorization: required for this route",
    "the bearer authentication-scheme is fine",
    "Add --password to the command",
    "Set GITHUB_TOKEN and API_KEY in your shell",
    "password = input('Password: ')",
    "token = lexer.next_token()",
    "api_key = os.environ['API_KEY']",
    "secret = settings.secret",
    "def login(user: str, password: str) -> None:",
    "client = Client(token=token, api_key=api_key)",
    "if password == other or token != last:",
    "id = Column(Integer, primary_key=True)",
    "rows.sort(key=len); cache_key=name; bypass=yes",
    "token_count = 5; max_tokens=1200; password_length=12",
    'export API_KEY=$OTHER_KEY TOKEN="${CI_TOKEN}" PASSWORD=$(pass show db)',
    'curl -H "Authorization: Bearer $TOKEN" https://example.test:8080/a@b',
    "docker login --password-stdin example.test; tool --token-file ~/.token",
    "TOKEN_FILE=/run/token SSH_AUTH_SOCK=/tmp/agent.1 PWD=/home/ann OLDPWD=/tmp",
    "mkdir -p data && mysql -u root -p shop && find . -print",
    "npm_config_registry_url hf_hub_download_file task-1234567890123456789",
    "git checkout 3f786850e387550fdab836ed7e6dc881de23001b && ssh git@example.test:repo",
    "echo hello | sudo tee /etc/passwd; echo root | grep passwd; echo a | sudo sort -S 1G",
    "echo done; cat ~/.token | docker login --password-stdin",
    "echo failed || sudo -S true; echo sum | sum; wc -c <<< text",
    """echo "$PW" | sudo -S true; printf '%s\\n' "${TOKEN}" | gh auth login --with-token""",
    'echo $(pass show db) | sudo -S true; sudo -S true <<< "$password"',
    "ssh://git@example.test/a https://ann@example.test http://[::1]:80/@ann",
    "https://example.test/@ann http://localhost:5173/@vite/client",
    "PW_DEBUG=1 pwd; ssh login -p 22; az login && mkdir -p data",
    "src/auth/token.py:12: error: bad type",
    "std::auth::login() and 日本語のテキスト 🙂",
]


@pytest.mark.parametrize("secret", [WORD, BODY])
@pytest.mark.parametrize("template", NAMED)
def test_a_named_secret_goes_and_the_rest_stays(template, secret):
    assert redact(template.format(secret)) == template.format(MASK)


@pytest.mark.parametrize("template", RANDOM_ONLY)
def test_after_an_everyday_word_a_random_value_goes(template):
    assert redact(template.format(BODY)) == template.format(MASK)


@pytest.mark.parametrize(
    "token", [*(prefix + BODY for prefix in PREFIXES), "AK" + "IA" + "ABCD2345" * 2, JWT]
)
def test_a_token_is_known_by_its_shape(token):
    assert redact(f"use {token} today") == f"use {MASK} today"


@pytest.mark.parametrize(
    "text",
    [
        f'PASSWORD="two {WORD} words"',
        f"PASSWORD='two {WORD} words'",
        f'PASSWORD="a\\"b {WORD}"',
        f'PASSWORD="never closed {WORD}',
        f'PASSWORD="{"x" * 9000} {WORD}"',
        f"PASSWORD=$ecret{WORD}",
        f'{{"user": "ann", "password": "{WORD}"}}',
        f'{{"token":"{WORD}"}}',
        f'curl -d "{{\\"password\\": \\"{WORD}\\"}}"',
        f"PASSWORD='it'\\''s {WORD}'",
        f"postgres://u:a/{WORD}@db",
        f"https://{WORD}1:x-oauth-basic@example.test",
        f"echo 'a | b; {WORD}' | sudo -S true",
        f"printf '%s\\n' \"ann:{WORD}\" \\\n  | chpasswd",
        f"echo {'x' * 9000}{WORD} | docker login --password-stdin",
        f"Cookie: theme=dark; session={WORD}",
        f"CREATE USER ann IDENTIFIED BY '{WORD}';",
        f"ALTER ROLE ann PASSWORD '{WORD}';",
    ],
    ids=lambda text: text[:30],
)
def test_a_quoted_secret_goes_whole(text):
    assert WORD not in redact(text)


@pytest.mark.parametrize("line_end", ["\n", " "])
def test_a_private_key_goes_even_without_its_end(line_end):
    begin, end = (f"-----{word} OPENSSH " + "PRIVATE KEY-----" for word in ("BEGIN", "END"))
    assert redact(line_end.join(["a", begin, BODY, end, "b"])) == line_end.join(["a", MASK, "b"])
    assert redact(line_end.join(["a", begin, BODY])) == line_end.join(["a", MASK])


@pytest.mark.parametrize("text", UNTOUCHED)
def test_prose_and_code_stay_as_they_are(text):
    assert redact(text) == text


@pytest.mark.parametrize("template", NAMED + RANDOM_ONLY)
def test_redacting_twice_changes_nothing_more(template):
    assert redact(template.format(MASK)) == template.format(MASK)


def test_a_secret_typed_in_two_calls_goes():
    assert redact(redact("export TOKEN=" + BODY[:9]) + BODY[9:]) == f"export TOKEN={MASK}"


QUOTINGS = {
    "python": shlex.quote,
    "posix": lambda text: "'" + text.replace("'", "'\\''") + "'",
    "fish": lambda text: "'" + text.replace("'", "\\'") + "'",
    "twice": lambda text: shlex.quote("sh -c " + shlex.quote(text)),
}


@pytest.mark.parametrize("quoting", QUOTINGS)
@pytest.mark.parametrize(
    "template", ["export TOKEN='{}'", "login --password 'a {}'", "echo 'a; {}' | sudo -S true"]
)
def test_a_secret_goes_from_a_line_that_is_already_quoted(template, quoting):
    line = redact("eval " + QUOTINGS[quoting](template.format(WORD) + " && make"))
    assert WORD not in line
    assert "&& make" in line


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["sh", "-c", f"export TOKEN='{WORD}'"], f"sh -c 'export TOKEN={MASK}'"),
        (["sh", "-c", f"TOKEN={WORD} make all"], f"sh -c 'TOKEN={MASK} make all'"),
        (["claude", f"use token={WORD} and go"], f"claude 'use token={MASK} and go'"),
        (["env", f"PASSWORD=two {WORD}", "make"], f"env 'PASSWORD={MASK}' make"),
        (["login", "--password", f"; it's {WORD}", "-v"], f"login --password {MASK} -v"),
        (["az", "login", "-p", WORD], f"az login -p {MASK}"),
        (["mysql", f"-pa {WORD}", "shop"], f"mysql '-p{MASK}' shop"),
        (["mkdir", "-p", "it's here", ""], shlex.join(["mkdir", "-p", "it's here", ""])),
    ],
)
def test_a_command_line_is_masked_within_words_and_across_them(words, line):
    assert command_line(words) == line == redact(line)


@pytest.mark.parametrize("template", NAMED)
def test_a_script_in_a_command_line_loses_its_secret(template):
    line = command_line(["sh", "-c", template.format(WORD)])
    assert WORD not in line
    assert redact(line) == line


PIECES = [
    "TOKEN=",
    "--password",
    "'",
    '"',
    " ",
    "\\",
    "a1",
    ";",
    "echo ",
    "| sudo -S",
    "://u:",
    "@",
]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join)))
def test_any_command_line_is_stable(words):
    assert redact(command_line(words)) == command_line(words)


@pytest.mark.slow
@pytest.mark.parametrize("piece", HOSTILE)
def test_the_longest_text_is_read_to_its_end(piece):
    """A pattern that backtracks over the whole text would take many minutes here."""
    padding = piece * (MAX_BYTES // len(piece))
    assert BODY not in redact(f"{padding}\nend\nAPI_KEY={BODY}")
    assert BODY not in redact(f"{padding}\nend\necho {BODY} | sudo -S true")


@given(st.text(), st.sampled_from(PREFIXES))
def test_a_token_goes_after_any_text(before, prefix):
    assert BODY not in redact(f"{before} {prefix}{BODY}")
