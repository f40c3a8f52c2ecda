"""Takes secrets out of text for a log. It would rather take too much, since nothing reads that text back."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from onceql.model.secrets import PLACEHOLDER, is_secret_key, secret_spans, starred

_STARS = "******"
_SHORTEST_GUESS = 4  # characters; a shorter text would be found all over a log
_FOLDER_VARIABLES = ("PWD", "OLDPWD")  # the shell's, which only sound like passwords
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:(.+)@")
_KEY = re.compile(r"""(?<![\w.-])([\w.-]++)['"`]? *[=:] *""")
_VALUE = re.compile(r"""'((?:[^'\n]|'')+)|"((?:[^"\\\n]|\\.)+)|([^\s'";]+)""")
_WHITE_SPACE = r"(?:\s|\\+[nrt]|\+|(?i:%0[9ad]|%20))+?"
# Where a secret stands whose value we may not know. The first group of each is kept.
_SECRET_PLACES = (
    re.compile(r"(https?://)[^/\s'\"]+(?=@)"),  # a login, or a token in its place
    re.compile(r"(https?://[^\s?'\"]+\?)[^\s'\"]+"),  # a query, which may be signed
    re.compile(r"(?i)(\bbearer |\bauthorization\W+basic )[^\s'\"]+"),
    re.compile(r"((?:Table|Catalog) options are:\s*)(?:'.*\n)*'.*"),  # Flink's, with their secrets put in
    re.compile(r"(input_value=).*"),  # pydantic's quotation of a setting that it refused
)


def redacted(text: str, secrets: Mapping[str, str]) -> str:
    """The text with `${NAME}` for each secret, however it is escaped, and stars for what else looks like one.

    `secrets` gives the name of each value.
    """
    text = starred(_without_secret_options(_with_placeholders(text, secrets)))
    for place in _SECRET_PLACES:
        text = place.sub(rf"\1{_STARS}", text)
    return re.sub(r"\*{3,}", _STARS, text)  # so that they don't tell a length


def likely_secrets(name: str, value: str) -> list[str]:
    """What looks secret in a variable: all of it if its name says so, and any password in a URL or an option."""
    found = [value[start:end] for start, end in secret_spans("", value)]
    if is_secret_key(name) and name not in _FOLDER_VARIABLES:
        found.append(value)
    for password in _URL_PASSWORD.findall(value):
        # One that lacks its escapes is cut up by the URL's parser, whose messages then quote a piece as the host.
        found += [unquote(password), *re.split(r"[@/:?#]", password)]
    return [secret for secret in found if len(secret) >= _SHORTEST_GUESS]


def _with_placeholders(text: str, secrets: Mapping[str, str]) -> str:
    names = {part: name for value, name in secrets.items() for part in _parts_of(value)}
    longest_first = tuple(sorted(names, key=len, reverse=True))

    def placeholder(match: re.Match[str]) -> str:
        assert match.lastindex
        return f"${{{names[longest_first[match.lastindex - 1]]}}}"

    return _pattern_for(longest_first).sub(placeholder, text) if names else text


def _without_secret_options(text: str) -> str:
    """Star the value of each key that names a secret. `starred` misses one after a colon, as in `Error: 'pwd'='x'`."""
    for key in reversed(list(_KEY.finditer(text))):
        if is_secret_key(key[1]) and (value := _VALUE.match(text, key.end())):
            start, end = value.span(value.lastindex or 0)
            if not PLACEHOLDER.fullmatch(text, start, end):
                text = text[:start] + _STARS + text[end:]
    return text


def _parts_of(secret: str) -> Iterator[str]:
    """The whole, and each of its lines, which a message may quote alone."""
    if secret.strip():
        yield secret.strip()
    yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST_GUESS)


def forget_secrets() -> None:
    """Empty the caches that may hold one."""
    _pattern_for.cache_clear()
    re.purge()
    urlsplit.cache_clear()  # type: ignore[attr-defined]


@lru_cache(maxsize=4)
def _pattern_for(secrets: tuple[str, ...]) -> re.Pattern[str]:
    """A pattern with one group for each."""
    words_of_each = (["".join(map(_spellings_of, word)) for word in secret.split()] for secret in secrets)
    return re.compile("|".join(f"({_WHITE_SPACE.join(words)})" for words in words_of_each))


def _spellings_of(character: str) -> str:
    """A pattern for it as it is, and as a URL, JSON, Java, Python or SQL escapes it."""
    if character.isascii() and character.isalnum():
        return character
    in_url = "".join(f"%{byte:02x}" for byte in character.encode(errors="replace"))
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    in_unicode = "".join(rf"\\u?{unit}" for unit in units)
    plain = re.escape(character)
    doubled = "|''" if character == "'" else ""
    return rf"(?:(?i:{in_url}|{in_unicode}){doubled}|\\{plain}|{plain})"


def without_logins(text: str) -> str:
    """Take the user and the password out of each URL in it."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
