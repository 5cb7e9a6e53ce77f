"""A script's bytes and its text, by its coding line, as Python has them."""

import codecs
import contextlib
import importlib.util
import io
import tokenize

# Nobody saves a script in these, and their time grows with the square of its length.
_SLOW = ("idna", "punycode")
_UNFIT = (SyntaxError, LookupError, UnicodeError)  # no such encoding, or not this script's


def decode_script(script: bytes) -> str:
    """What Python would refuse is read as UTF-8, so that a stray byte costs only its own line."""
    with contextlib.suppress(*_UNFIT):
        if _encoding_of(script) not in _SLOW:
            return importlib.util.decode_source(script)
    return script.decode("utf-8-sig", errors="replace")


def encode_script(text: str) -> bytes:
    """Bytes of which `decode_script` makes this text."""
    script = text.encode()
    with contextlib.suppress(*_UNFIT):
        if (encoding := _encoding_of(script)) not in _SLOW:
            return text.encode(encoding)
    return script


def _encoding_of(script: bytes) -> str:
    declared, _ = tokenize.detect_encoding(io.BytesIO(script).readline)
    return codecs.lookup(declared).name
