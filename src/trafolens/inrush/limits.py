"""How much one inrush request may ask for. docs/limits.md lists these for users."""

POLE_DELAY_DEG = 3600
GANG_POLE_DELAY_MS = 20
DELAY_CYCLES = 8
SIMULATED_CYCLES = 50
STEPS_PER_CYCLE = 1_000
TRAINING_STEPS = 20_000_000
LOOPS = 50
LOOP_POINTS = 200_000
