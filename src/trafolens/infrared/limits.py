"""How much one infrared request may bring."""

FILE_BYTES = 64 * 2**20
PIXELS = 2048 * 1536
PARTS = 100
