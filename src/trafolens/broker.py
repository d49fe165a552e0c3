"""The Celery broker that carries job ids from modelops to the workers. Tasks go by name."""

from celery import Celery
from kombu.exceptions import ChannelError, OperationalError
from redis import RedisError

from trafolens.errors import UnavailableError
from trafolens.settings import Settings

TRAIN_TASK = "trafolens.train"


def celery_app(settings: Settings) -> Celery:
    """Configure Celery for Redis, or for a folder in embedded mode."""
    if settings.broker_url:
        url = settings.with_password(settings.broker_url)
        options: dict[str, object] = {"socket_timeout": 5, "socket_connect_timeout": 2}
    else:
        folder = (settings.data_dir / "broker").resolve()
        (folder / "queue").mkdir(parents=True, exist_ok=True)
        url = "filesystem://localhost"
        options = {
            "data_folder_in": str(folder / "queue"),
            "data_folder_out": str(folder / "queue"),
            "control_folder": str(folder / "control"),
            "polling_interval": 0.2,
        }
    app = Celery("trafolens", broker=url, set_as_current=False)
    app.conf.update(
        # The job table is the record, and its leases redeliver lost work. So messages are acknowledged
        # early, and Redis's visibility timeout never starts a long job a second time.
        task_acks_late=False,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_transport_options=options | {"max_retries": 0},
        broker_connection_max_retries=None,
        broker_pool_limit=None,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
    )
    return app


def send_job(app: Celery, job_id: str) -> None:
    """Tell the workers that a job is waiting. Telling them twice is harmless."""
    try:
        app.send_task(TRAIN_TASK, args=[job_id])
    except (OperationalError, ChannelError, RedisError, OSError) as error:
        raise UnavailableError("The job queue cannot be reached. Try again shortly.") from error
