"""How much a document may ask of us. Sizes are in bytes."""

SOURCE_BYTES = 100 * 2**20
UNPACKED_BYTES = 100 * 2**20  # of the parts of a DOCX, its pictures aside
# A document is indexed under the write lock, for which others wait 30 s at most.
TEXT_BYTES = 5 * 2**20
SECTIONS = 20_000
PARSER_BYTES = 3 * 2**30
PARSER_SECONDS = 900.0
FETCH_SECONDS = 120.0


def in_megabytes(size: int) -> str:
    return f"{size / 2**20:,.0f} MB"
