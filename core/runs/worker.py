"""The process that works on one submitted run: `python -m core.runs.worker RUN`."""

import logging
import os
import sys
import threading
import time

from filelock import FileLock

from core.runs.records import Run
from core.runs.running import Cancelled, work_on
from core.storage import workspace

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 1.0


def _stop_when_cancelled(record: Run) -> None:
    """For the stretches in which no progress is reported: a download, a long fit, the queue."""
    while not record.cancel_flag.exists():
        time.sleep(_POLL_SECONDS)
    time.sleep(_GRACE_SECONDS)
    if record.state().is_active:
        record.update(status="cancelled")
    os._exit(0)


def main(run_id: str) -> None:
    logging.basicConfig(level=logging.WARNING)
    logging.getLogger("core").setLevel(logging.INFO)
    record = Run(run_id)
    with record.lock():
        record.update(status="queued", message="Waiting for another run to finish")
        threading.Thread(target=_stop_when_cancelled, args=(record,), daemon=True).start()
        with FileLock(workspace("runs") / "queue.lock"):
            try:
                work_on(record)
            except Cancelled:
                return


if __name__ == "__main__":
    main(sys.argv[1])
