"""Sizes past which input is refused. All lie well above real use; docs/data.md lists them."""

TEXT_BYTES = 10_000_000
LINE_CHARACTERS = 64_000_000
LABELS = 20_000
COLUMNS = 25_000
JSON_DEPTH = 50
UNPACKED_BYTES = 2_000_000_000
ARCHIVE_FILES = 2_000_000
SHEET_CELLS = 30_000_000
DOCUMENT_CHARACTERS = 500_000_000
CANDIDATES = 10_000

# The server's defaults, which docs/serving.md lists.
BODY_BYTES = 4_000_000
BATCH = 1_024
QUEUE = 512
