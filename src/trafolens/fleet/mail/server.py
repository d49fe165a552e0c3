"""The mail server that an administrator has named, and who is to get what."""

import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from email.message import EmailMessage
from email.utils import format_datetime
from typing import Annotated, Literal, Self

from pydantic import AnyHttpUrl, Field, model_validator
from sqlalchemy import Connection, Engine, delete, func, select

from trafolens.fleet import limits
from trafolens.fleet.alerts.sending import check_host
from trafolens.fleet.settings import read_setting, write_setting
from trafolens.fleet.transactions import SETTINGS, writing
from trafolens.records.nameplate import Label
from trafolens.schema import Schema
from trafolens.settings import Settings
from trafolens.store import audit
from trafolens.store.fleet_tables import mail

Address = Annotated[str, Field(max_length=254, pattern=r"^[A-Za-z0-9._%+'-]+@[A-Za-z0-9.-]+$")]


class Recipient(Schema):
    """A person or a list."""

    address: Address
    alerts: Literal["warning", "critical", "none"] = Field(
        default="warning", description="The least severity."
    )
    digest: bool = True


class MailSettings(Schema):
    """A password is never sent here: the server reads it from `TRAFOLENS_SMTP_PASSWORD_FILE`."""

    host: str = Field(max_length=253, pattern=r"^[A-Za-z0-9][A-Za-z0-9.:-]*$")
    port: int = Field(default=587, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: Label | None = None
    sender: Address
    recipients: list[Recipient] = Field(max_length=limits.MAIL_RECIPIENTS)
    dashboard_url: AnyHttpUrl | None = Field(
        default=None, max_length=500, description="For links in the messages."
    )
    enabled: bool = True

    @model_validator(mode="after")
    def _keeps_the_password_secret(self) -> Self:
        if self.username and self.security == "none":
            raise ValueError("A password is not sent without encryption. Set security, or leave out username")
        return self


class MailState(Schema):
    """The settings, and how the messages are doing."""

    settings: MailSettings | None
    delivered: int
    waiting: int
    given_up: int
    last_error: str | None = Field(description="Of a message that has not arrived.")


def mail_settings(connection: Connection) -> MailSettings | None:
    """Return what is set, whether or not it is enabled."""
    stored = read_setting(connection, "email")
    return MailSettings(**stored) if stored else None


def mail_state(engine: Engine) -> MailState:
    """Count the messages."""
    counts = select(func.count(), func.count(mail.c.delivered_at), func.count(mail.c.due_at))
    failed = select(mail.c.error).where(mail.c.error.is_not(None)).order_by(mail.c.created_at.desc()).limit(1)
    with engine.connect() as connection:
        total, delivered, waiting = connection.execute(counts).one()
        return MailState(
            settings=mail_settings(connection),
            delivered=delivered,
            waiting=waiting,
            given_up=total - delivered - waiting,
            last_error=connection.scalar(failed),
        )


def set_mail(engine: Engine, actor: str, settings: MailSettings, now: datetime) -> MailState:
    """Replace the settings. What waits for somebody who is no longer named is dropped."""
    check_host(settings.host, "host")
    with writing(engine, SETTINGS) as connection:
        write_setting(connection, "email", settings.model_dump(mode="json"))
        if not read_setting(connection, "digest_at"):
            write_setting(connection, "digest_at", now.isoformat())
        named = [recipient.address for recipient in settings.recipients if settings.enabled]
        connection.execute(delete(mail).where(mail.c.delivered_at.is_(None), mail.c.recipient.not_in(named)))
        audit.record(
            connection,
            actor,
            "email.set",
            f"{settings.host}:{settings.port} for {', '.join(named) or 'nobody'}",
        )
    return mail_state(engine)


@contextmanager
def connected(server: MailSettings, settings: Settings) -> Iterator[smtplib.SMTP]:
    """Open a session. The server's certificate is verified, and there is no falling back to plain text."""
    address, context = (server.host, server.port), ssl.create_default_context(cafile=settings.smtp_ca_file)
    with (
        smtplib.SMTP_SSL(*address, timeout=limits.SENDING_TIMEOUT_S, context=context)
        if server.security == "tls"
        else smtplib.SMTP(*address, timeout=limits.SENDING_TIMEOUT_S)
    ) as session:
        if server.security == "starttls":
            session.starttls(context=context)
        if server.username:
            file = settings.smtp_password_file
            session.login(server.username, file.read_text().strip() if file else "")
        yield session


def message(
    server: MailSettings, message_id: str, recipient: str, subject: str, body: str, at: datetime
) -> EmailMessage:
    """Make a message of plain text. Its id is the same on every attempt, so that a repeat can be dropped."""
    letter = EmailMessage()
    letter["From"], letter["To"], letter["Subject"] = server.sender, recipient, " ".join(subject.split())
    letter["Date"], letter["Auto-Submitted"] = format_datetime(at), "auto-generated"
    letter["Message-ID"] = f"<{message_id}@{server.sender.partition('@')[2]}>"
    letter.set_content(body, cte="quoted-printable")
    return letter
