"""How much one request may bring. docs/limits.md lists these for users."""

MIB = 2**20

JSON_BYTES = 1 * MIB
BULK_JSON_BYTES = 32 * MIB
SERIES_JSON_BYTES = 256 * MIB
JSON_VALUES = 30_000_000
JSON_CONTAINERS = 1_500_000
UPLOAD_BYTES = 2048 * MIB
TABLE_BYTES = 256 * MIB
TABLE_ROWS = 6_000_000
TABLE_COLUMNS = 1_000
TABLE_CELLS = 30_000_000
BATCH_SAMPLES = 500_000
REGISTER_ROWS = 200_000
ELECTRICAL_RESULTS = 1_000_000
ELECTRICAL_NAMES = 50_000
ELECTRICAL_PLACES = 200
SIGNAL_NAMES = 5_000
SIGNALS = 60
TAGS = 20_000
COOLING_STAGES = 3
TAP_LOSSES = 120
PIXELS = 2048 * 1536
ASSET_ID_CHARACTERS = 128
ARCHIVE_MEMBERS = 5_000
ARCHIVE_UNPACKED_BYTES = 4096 * MIB
AUDIO_SECONDS = 6 * 3600
# Bodies above this size wait on disk, and only so many are worked on at once.
LARGE_BODY_BYTES = 4 * MIB
LARGE_BODIES_AT_ONCE = 2
REQUESTS_AT_ONCE = 1_000
# Of those that use the database, so many are worked on at once, and the others wait this long for a turn.
READERS_AT_ONCE, WRITERS_AT_ONCE = 10, 6
TURN_WAIT_S = 60
# Enough for those, the periodic duties and `/readyz`.
DATABASE_CONNECTIONS = 30
QUEUED_JOBS = 200
PAGE_ITEMS = 1_000
# An answer counts every rejected row, and lists this many of them and of their reasons.
LISTED_ROWS = 1_000
LISTED_REASONS = 100


def unpacked_bytes(packed_bytes: int) -> int:
    """Return how large a compressed body or file may become. Real data stays far below this."""
    return 64 * MIB + 32 * packed_bytes


def unpacked_values(packed_bytes: int) -> int:
    """Return how many cells or values a compressed body or file may hold."""
    return 3_000_000 + 2 * packed_bytes


def workbook_memory_bytes(file_bytes: int) -> int:
    """Return the memory in which a workbook must open."""
    return 512 * MIB + 200 * file_bytes
