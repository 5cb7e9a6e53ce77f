"""Messages between judge and worker: JSON and raw arrays. Nothing is ever unpickled."""

import json
import struct
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

Message = tuple[dict[str, Any], dict[str, np.ndarray]]

MAX_REPLY_BYTES = 32 * 2**20
_LENGTHS = struct.Struct("<QQ")
_NUMERIC = {dtype.str: dtype for dtype in map(np.dtype, "?bBhHiIqQefd")}


def send(stream: IO[bytes], message: Message) -> None:
    fields, arrays = message
    layout = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    header = json.dumps([fields, layout], check_circular=False).encode()
    body = [array.tobytes() for array in arrays.values()]
    stream.write(b"".join([_LENGTHS.pack(len(header), sum(map(len, body))), header, *body]))
    stream.flush()


def receive(stream: IO[bytes], limit: float = MAX_REPLY_BYTES) -> Message:
    """Raises EOFError when the other side is gone, and ValueError for what `send` did not write."""
    header_size, body_size = _LENGTHS.unpack(_read(stream, _LENGTHS.size))
    if header_size + body_size > limit:
        raise ValueError("the message is too long")
    header, body = _read(stream, header_size), _read(stream, body_size)
    try:
        fields, layout = json.loads(header)
        arrays, offset = {}, 0
        for name, dtype, shape in layout:
            arrays[name] = np.ndarray(shape, _NUMERIC[dtype], body, offset)
            offset += arrays[name].nbytes
        return dict(fields), arrays
    except (TypeError, KeyError, OverflowError, RecursionError) as error:
        raise ValueError("the message is malformed") from error


def bundle(messages: Sequence[Message]) -> Message:
    """Several messages as one. Each array's name starts with its message's number."""
    arrays = {
        f"{number} {name}": array
        for number, (_, own) in enumerate(messages)
        for name, array in own.items()
    }
    return {"bundled": [fields for fields, _ in messages]}, arrays


def unbundle(message: Message) -> list[Message]:
    """Raises ValueError for what `bundle` did not make."""
    try:
        messages: list[Message] = [(dict(fields), {}) for fields in message[0]["bundled"]]
        for key, array in message[1].items():
            number, _, name = key.partition(" ")
            messages[int(number)][1][name] = array
    except (TypeError, LookupError, AttributeError) as error:
        raise ValueError("the bundle is malformed") from error
    return messages


def _read(stream: IO[bytes], size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data
