"""A file as the viewer shows it: its end, what is added to that, and earlier parts on request."""

from dataclasses import dataclass

from dashboard.live.file_refs import FileRef
from dashboard.live.files import CONTEXT_BYTES, first_whole_line, is_text, readable
from dashboard.live.reads import cached_read

CHUNK_BYTES = 128 * 1024
UNCHANGED_SECONDS = 60


@dataclass(frozen=True)
class TextChunk:
    """The text of the bytes from `start` up to `end`."""

    start: int
    end: int
    text: str
    # The file's last line, while it has no line break. The next chunk starts with it again.
    unfinished: str = ""
    is_text: bool = True


def read_end(file_ref: FileRef, size: int, after: int | None) -> TextChunk:
    """Read what follows `after`, or the file's last chunk if that is less. Followers at any offset share one read."""
    start = max(0, size - CHUNK_BYTES)
    content = _bytes(file_ref, "end", start, size)
    if not is_text(content):
        return TextChunk(size, size, "", is_text=False)
    continues = after is not None and start <= after <= size
    skipped = (after or 0) - start if continues else _first_shown(content) if start else 0
    whole = max(skipped, content.rfind(b"\n") + 1)
    return TextChunk(start + skipped, start + whole, readable(content[:whole], skipped), readable(content, whole))


def read_first(file_ref: FileRef, start: int, end: int) -> TextChunk:
    """Read the first chunk of a range that the viewer has not shown."""
    content = _bytes(file_ref, "part", start, min(end, start + CHUNK_BYTES))
    if start + len(content) < end:
        content = content[: content.rfind(b"\n") + 1] or content
    return TextChunk(start, start + len(content), readable(content))


def read_last(file_ref: FileRef, start: int, end: int) -> TextChunk:
    """Read the last chunk of a range that the viewer has not shown."""
    first = max(start, end - CHUNK_BYTES)
    content = _bytes(file_ref, "part", first, end)
    skipped = _first_shown(content) if first > start else 0
    return TextChunk(first + skipped, end, readable(content, skipped))


def _first_shown(content: bytes) -> int:
    """Find where to start in a chunk that was cut out. Within one long line, its start serves only as context."""
    return first_whole_line(content) or min(CONTEXT_BYTES, len(content) // 2)


def _bytes(file_ref: FileRef, which: str, start: int, end: int) -> bytes:
    file = file_ref.properties()
    return cached_read(
        file_ref.owner.account,
        (which, file_ref.owner.subject, file_ref.path),
        lambda client: file_ref.read(client, file, start, end),
        UNCHANGED_SECONDS,
        version=(start, end, file.modified, file.uploaded),
    )
