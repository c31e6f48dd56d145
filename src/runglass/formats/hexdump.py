"""Binary data as lines of hex."""

BYTES_PER_LINE = 16

_HALF = BYTES_PER_LINE // 2
_PRINTABLE = bytes(byte if 0x20 <= byte < 0x7F else ord(".") for byte in range(256))


def hex_line(chunk: bytes, offset: int) -> str:
    """The offset, up to `BYTES_PER_LINE` bytes in hex, and the same as ASCII: 76 columns."""
    digits = f"{chunk[:_HALF].hex(' ')}  {chunk[_HALF:].hex(' ')}"
    return f"{offset:08x}  {digits:<{BYTES_PER_LINE * 3}}  {chunk.translate(_PRINTABLE).decode()}"
