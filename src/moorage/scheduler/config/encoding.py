"""From bytes, zipped or not, to text."""

import gzip
import io
import json
import zlib

from moorage.scheduler.config.findings import UnreadableError

MIB = 2**20
MAX_BYTES = 16 * MIB


def too_large(when: str = "", line: int = 0) -> UnreadableError:
    message = f"the content is larger than {MAX_BYTES // MIB} MiB {when}".strip()
    return UnreadableError(line, message, "make it smaller; placement rules can create queues on demand")


def gunzip(packed: bytes, limit: int = MAX_BYTES) -> bytes:
    """Unzip, stopping as soon as the result is over the limit."""
    try:
        if not packed:
            raise EOFError("it is empty")
        content = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableError(0, f"the gzip data is corrupt: {error}", "zip the original again") from None
    if len(content) > limit:
        raise too_large("after unzipping")
    return content


def decode_text(content: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    if len(content) > MAX_BYTES:
        raise too_large()
    # YAML and JSON tell their encodings apart in the same way.
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"the byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}"
        raise UnreadableError(line, message, "save the file as UTF-8") from None
