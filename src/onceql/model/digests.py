"""A short text that stands for some values, to tell whether they have changed."""

import hashlib


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="surrogatepass")).hexdigest()[:32]
