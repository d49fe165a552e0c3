"""How much a tap-changer request or training upload may bring. docs/limits.md lists these for users."""

from trafolens.limits import MIB

# The longest list of tap positions, in characters.
POSITIONS_LENGTH = 4000
LABEL_FILE_BYTES = 1 * MIB
MAT_UNPACKED_BYTES = 1024 * MIB
TRAINING_OPERATIONS = 500
# Longer than any motor drive's step, even a slow one.
OPERATION_SECONDS = 20
