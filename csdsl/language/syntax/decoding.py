"""Bytes to text, for specs and tables as editors and spreadsheets save them."""

import codecs

_MARKS = {codecs.BOM_UTF8: "utf_8", codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]  # "utf_16" is tried only after a byte-order mark
_MISREAD_MARK = "\ufeff".encode().decode("cp1252")  # how a damaged UTF-8 file with a mark comes out


def decode(data: bytes) -> str | None:
    """Return the text of UTF-8, marked UTF-16 or Windows-1252 bytes, or None if they are no such text."""
    from charset_normalizer import from_bytes

    # The detector scores a sample by how much it looks like prose, and so misreads some short tables
    # that are valid UTF-8. With an empty sample, it takes the first encoding that fits every byte.
    match = from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if match is None:
        return None
    text = str(match)
    if "\0" in text or text.startswith(_MISREAD_MARK):
        return None
    return text


def encode_like(text: str, original: bytes) -> bytes:
    """Encode a text as some bytes that `decode` takes are encoded, with their byte-order mark if they have one."""
    for mark, encoding in _MARKS.items():
        if original.startswith(mark):
            return mark + text.encode(encoding)
    try:
        original.decode("utf_8")
    except UnicodeDecodeError:
        return text.encode("cp1252")
    return text.encode("utf_8")
