"""The Celery worker. It runs one job at a time; start more workers to run more."""

import logging
import os
import threading
import time
from pathlib import Path

from celery import signals

from trafolens.broker import TRAIN_TASK, celery_app
from trafolens.logs import configure_logging
from trafolens.settings import Settings
from trafolens.store.database import open_database
from trafolens_training.job import run_job

logger = logging.getLogger(__name__)


def run_worker(settings: Settings, heartbeat_file: Path | None = None) -> None:
    """Take jobs until told to stop. A job in hand is then given back for the next worker.

    Args:
        heartbeat_file: Touched every few seconds, for a health check: a busy worker answers no ping.
    """
    configure_logging()
    app, engine, leaving = celery_app(settings), open_database(settings), threading.Event()
    in_hand = threading.Lock()

    def train(job_id: str) -> None:
        with in_hand:
            run_job(settings, engine, job_id, leaving)

    def leave_when_free() -> None:
        leaving.wait()
        # Celery's own shutdown takes seconds, and has nothing to save: the job table is the record.
        with in_hand:
            os._exit(0)

    def beat() -> None:
        while heartbeat_file:
            heartbeat_file.touch()
            time.sleep(5)

    app.task(train, name=TRAIN_TASK)
    signals.setup_logging.connect(lambda **_: configure_logging(), weak=False)
    signals.worker_ready.connect(lambda **_: logger.info("The worker is ready"), weak=False)
    signals.worker_shutting_down.connect(lambda **_: leaving.set(), weak=False)
    for duty in (beat, leave_when_free):
        threading.Thread(target=duty, daemon=True).start()
    # The solo pool never forks: a child forked after a threaded torch call hangs.
    app.Worker(
        pool="solo", quiet=True, without_gossip=True, without_mingle=True, without_heartbeat=True
    ).start()
