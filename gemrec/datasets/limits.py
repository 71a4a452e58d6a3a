"""Limits on input, set far above real data. Input past one is refused."""

LINE_CHARACTERS = 4_000_000
NESTING_LEVELS = 32
ITEM_TEXT_CHARACTERS = 1_000_000
ID_CHARACTERS = 1_000
HEADER_LINES = 100  # a header is looked for this far down a file
COLUMNS = 5_000
# Models compute in 32-bit floats, where squares and sums of larger numbers overflow.
BID = 1e15
VECTOR_NUMBER = 1e12
