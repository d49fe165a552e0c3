"""On a worker's PYTHONPATH, this sends it SIGKILL at the step of publishing that a test asks for.

The test writes one step a line into the file that CRASH_PLAN names; each is used up by one crash.
"""

import os
import signal
import sys
from pathlib import Path

_renamed = [""]


def _crash_if_planned(event, arguments):
    if event == "os.rename":
        _renamed[0] = Path(arguments[1]).name
        step = f"before {_renamed[0]}"
    elif event == "open" and _renamed[0]:
        step, _renamed[0] = f"after {_renamed[0]}", ""
    else:
        return
    plan = Path(os.environ["CRASH_PLAN"])
    last, _renamed[0] = _renamed[0], ""
    first, *rest = plan.read_text().split("\n") if plan.exists() else [""]
    if first == step:
        # At once, so that the test never reads half a plan.
        plan.with_suffix(".new").write_text("\n".join(rest))
        plan.with_suffix(".new").replace(plan)
        os.kill(os.getpid(), signal.SIGKILL)
    _renamed[0] = last


if "worker" in sys.orig_argv:
    sys.addaudithook(_crash_if_planned)
