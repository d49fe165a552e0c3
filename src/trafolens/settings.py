"""Every setting, read from `TRAFOLENS_*` variables."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings


class Settings(BaseSettings, env_prefix="TRAFOLENS_", env_ignore_empty=True, frozen=True):
    """The defaults give embedded mode: SQLite, a filesystem broker and a worker as a child process."""

    data_dir: Path = Path("trafolens-data")
    database_url: str | None = None
    broker_url: str | None = None
    password_file: Path | None = None
    smtp_password_file: Path | None = None
    smtp_ca_file: Path | None = None
    job_lease_s: float = Field(default=30.0, ge=1.0)
    poll_period_s: float = Field(default=0.25, ge=0.01, le=60)
    access_log: bool = False

    @property
    def registry_dir(self) -> Path:
        return self.data_dir / "registry"

    @property
    def uploads_dir(self) -> Path:
        return self.data_dir / "uploads"

    @property
    def connector_dir(self) -> Path:
        return self.data_dir / "connector"

    @property
    def keys_file(self) -> Path:
        return self.data_dir / "keys" / "keys.json"

    @property
    def first_key_file(self) -> Path:
        return self.data_dir / "init" / "first-key"

    def with_password(self, url: str) -> str:
        """Fill a URL's `{password}` from `password_file`, which keeps the secret out of the environment."""
        if self.password_file is None:
            return url
        return url.replace("{password}", self.password_file.read_text().strip())
