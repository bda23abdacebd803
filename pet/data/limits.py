"""Input past these limits is refused. docs/data.md states them."""

MAX_FILE_BYTES = 500_000_000
"""For a file to train on, and for any workbook, unpacked."""
MAX_ROWS = 2_000_000
"""For a file to train on."""
MAX_TEXT_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 10 * MAX_TEXT_CHARACTERS
MAX_JSON_DEPTH = 100
MAX_JSON_CHARACTERS = 100_000_000
"""For JSON that has to be held whole: one row, or a table that is stored by column."""
MAX_LABELS = 1000
MAX_LABEL_CHARACTERS = 200
MAX_CANDIDATES = 200
