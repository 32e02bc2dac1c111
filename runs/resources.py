"""Resource names and the patterns that cover them.

A tool gets its arguments unchanged, so two spellings are merged only where they mean the same thing. A spelling that
one target would read differently from another is refused.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

import idna

MAX_BYTES = 1024

_MAIL_KINDS = {"mail:", "email:", "mailto:", "smtp:"}
_FILE_KINDS = {"file:", "path:"}
_WEB_PORTS = {"http": "80", "https": "443", "ws": "80", "wss": "443"}

_UNSEEN_CATEGORIES = {"Cc", "Cf", "Cs", "Co", "Zl", "Zp"}
# Unicode's default-ignorable characters outside those categories, and the blank Braille pattern.
_UNSEEN = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8"
    "\U000e0000-\U000e0fff]"
)
_PARENT = re.compile(r"(?:^|[:/])\s*\.\.[.\s]*(?:$|[/?#;])")
_HERE = re.compile(r"(?<![^:/])\./")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
_URL = re.compile(
    r"(?P<kind>(?:[^/:]*:)?)(?P<scheme>[A-Za-z*][A-Za-z0-9+.*-]*)://"
    r"(?P<authority>[^/?#]+)(?P<path>[^?#]*)(?P<query>.*)"
)
_AUTHORITY = re.compile(r"(?P<user>[^@]*@)?(?P<host>\[[^\]@]*\]|[^:@]+)(?::(?P<port>[^@]*))?")
_KIND = re.compile(r"(?:[^/:@]*:)?")
_DOMAIN_AT_END = re.compile(r"@[\w*-]+(?:\.[\w*-]+)+\.?$")
_ADDRESS = re.compile(r"""(?P<local>[^\s@,;<>()"%!]+)@(?P<domain>[^\s@,;<>()"%!/:?#]+)""")


def normalise(name: str) -> str:
    """The one spelling under which a resource is matched and locked. Raises ValueError if there is no safe one."""
    return _spell(name, pattern=False)


@lru_cache(maxsize=4096)
def check_pattern(pattern: str) -> str:
    """The pattern, spelt as names are. Raises ValueError if no name could match it."""
    return re.sub(r"\*+", "*", _spell(pattern, pattern=True))


def matches(pattern: str, name: str) -> bool:
    """Whether the pattern certainly covers the name. A name with no safe spelling matches nothing."""
    try:
        return _covers(check_pattern(pattern), normalise(name))
    except ValueError:
        return False


def might_match(pattern: str, name: str) -> bool:
    """Whether some target could take the name for one that the pattern covers: the test for a prohibition."""
    try:
        pattern, name = (_HERE.sub("", blur(text)) for text in (check_pattern(pattern), normalise(name)))
    except ValueError:
        return True
    return wildcard(pattern, name) or wildcard(pattern, name + "/")


def covered(patterns: Iterable[str], names: Iterable[str]) -> bool:
    """Whether every name matches some pattern. An effect that names no resource could touch any, so it needs "*"."""
    patterns, names = list(patterns), list(names)
    if not names:
        return "*" in patterns
    return all(any(matches(pattern, name) for pattern in patterns) for name in names)


def within(inner_patterns: Iterable[str], outer_patterns: Iterable[str]) -> bool:
    """Whether the outer patterns cover every name that the inner ones do."""
    try:
        inner = [check_pattern(pattern) for pattern in inner_patterns]
        outer = [check_pattern(pattern) for pattern in outer_patterns]
    except ValueError:
        return False
    # Read as a name, an inner "*" can be matched by nothing but an outer "*".
    return all(any(_covers(wide, narrow) for wide in outer) for narrow in inner)


def wildcard(pattern: str, text: str) -> bool:
    """Match plain text against "*" wildcards. The earliest place for each piece is always best: no backtracking."""
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    at, end = len(first), len(text) - len(last)
    if at > end or not text.startswith(first) or not text.endswith(last):
        return False
    for piece in middle:
        at = text.find(piece, at, end)
        if at < 0:
            return False
        at += len(piece)
    return True


def blur(text: str) -> str:
    """The text without the differences that a lenient target ignores: case, encoding, spacing, Unicode form."""
    seen = "".join(c for c in _decoded(text).casefold() if not c.isspace() and not _unseen(c))
    return re.sub(r"/+", "/", seen)


def _covers(pattern: str, name: str) -> bool:
    wanted = _URL.fullmatch(pattern)
    if not wanted:
        return wildcard(pattern, name)
    # A "*" in a host stays in the host, or https://*.example.com/* would cover https://other.test/.example.com/x.
    given = _URL.fullmatch(name)
    if not given:
        return False
    cut, given_cut = wanted.end("authority"), given.end("authority")
    return wildcard(pattern[:cut], name[:given_cut]) and wildcard(pattern[cut:] or "*", name[given_cut:])


def _spell(text: str, *, pattern: bool) -> str:
    try:
        _check_length(text)
        spelt = unicodedata.normalize("NFC", text)
        _check_readings(spelt, pattern=pattern)
        url = _URL.fullmatch(spelt)
        spelt = _spell_url(url) if url else _spell_plain(spelt)
        # Tidying can bring parts together, and what it makes must be as safe as what it was given.
        _check_length(spelt)
        _check_readings(spelt, pattern=pattern)
    except ValueError as error:
        shown = ascii(text[:80]) + ("..." if len(text) > 80 else "")
        raise ValueError(f"The {'pattern' if pattern else 'resource'} {shown} {error}.") from None
    return spelt


def _check_length(text: str) -> None:
    if not text:
        raise ValueError("is empty")
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise ValueError(f"is longer than {MAX_BYTES} bytes")


def _check_readings(text: str, *, pattern: bool) -> None:
    if text != text.strip():
        raise ValueError("begins or ends with a space")
    for reading in dict.fromkeys((text, _decoded(text))):
        if not (reading.isascii() and reading.isprintable()) and (unseen := next(filter(_unseen, reading), None)):
            raise ValueError(f"contains the invisible character U+{ord(unseen):04X}")
        if "\\" in reading:
            raise ValueError("contains a backslash; separate folders with /")
        if _PARENT.search(reading):
            raise ValueError('contains a ".." segment; name the place itself')
        if reading.count("*") > (text.count("*") if pattern else 0):
            raise ValueError('contains "*", which a target could read as a wildcard')


def _unseen(character: str) -> bool:
    return unicodedata.category(character) in _UNSEEN_CATEGORIES or bool(_UNSEEN.match(character))


def _decoded(text: str) -> str:
    for _ in range(8):
        text, before = unicodedata.normalize("NFKC", unquote(text)), text
        if text == before:
            return text
    raise ValueError("is percent-encoded too many times over")


def _spell_url(url: re.Match[str]) -> str:
    scheme = url["scheme"].lower()
    if f"{scheme}:" in _FILE_KINDS:
        raise ValueError("has two slashes, which could start a host or a folder; write one")
    parts = _AUTHORITY.fullmatch(url["authority"])
    # Otherwise *.example.com would cover the hosts "other.test,a.example.com" and "other.test:.example.com".
    if not parts or re.search(r"[%,;\s]", parts["host"]) or re.search("[^0-9*]", parts["port"] or ""):
        raise ValueError("has no clear host and port")
    user, host, port = parts["user"] or "", parts["host"], parts["port"] or ""
    if user and scheme in _WEB_PORTS:
        raise ValueError("has a user name before its host")
    if scheme in _WEB_PORTS or "." in host:
        host = _spell_domain(host)
    port = port.lstrip("0") if port.isdigit() else port
    authority = user + host + (f":{port}" if port and port != _WEB_PORTS.get(scheme) else "")
    path = _spell_path(_ESCAPE.sub(_spell_escape, url["path"]))
    if not path and (url["query"] or not authority.endswith("*")):
        path = "/"
    return f"{url['kind']}{scheme}://{authority}{path}{url['query']}"


def _spell_escape(escape: re.Match[str]) -> str:
    character = unquote(escape[0])
    return character if _UNRESERVED.fullmatch(character) else escape[0].upper()


def _spell_plain(text: str) -> str:
    kind = "".join(_KIND.findall(text)[:1])
    rest = text.removeprefix(kind)
    if any(_UNRESERVED.fullmatch(unquote(escape)) for escape in _ESCAPE.findall(text)):
        raise ValueError("percent-encodes a plain character; write the character itself")
    if re.match(r"//[^/]", rest):
        raise ValueError("has two slashes, which could start a host or a folder; write one")
    if kind.lower() in _MAIL_KINDS and "@" in _decoded(rest):
        return kind + _spell_address(rest)
    rest = _spell_path(rest)
    if kind.lower() not in _FILE_KINDS and _DOMAIN_AT_END.search(rest) and ("/" not in rest or rest.count("@") > 1):
        return kind + _spell_address(rest)
    return kind + rest


def _spell_path(path: str) -> str:
    segments = "/".join(segment for segment in path.split("/") if segment not in ("", "."))
    if path.startswith("/"):
        return "/" + segments
    return segments or path[:1]


def _spell_address(address: str) -> str:
    # Otherwise *@example.com would cover "someone@other.test, someone@example.com".
    parts = _ADDRESS.fullmatch(address)
    if not parts or not _ADDRESS.fullmatch(_decoded(address)):
        raise ValueError("is not one plain address; give each address, such as name@example.com, on its own")
    return f"{parts['local']}@{_spell_domain(parts['domain'])}"


def _spell_domain(domain: str) -> str:
    try:
        labels = [label if label.isascii() else idna.encode(label, uts46=True).decode() for label in domain.split(".")]
    except idna.IDNAError:
        labels = []
    if not (spelt := ".".join(labels).lower().rstrip(".")):
        raise ValueError("has a domain that is not valid")
    return spelt
