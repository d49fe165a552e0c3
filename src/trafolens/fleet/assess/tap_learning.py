"""Learning a tap changer's healthy sound from its first recordings, for a person to confirm.

Nothing is stored for this but the job and, once confirmed, the nameplate's `oltc_model`. The model is named
after the recordings that it learns from, so excluding one or logging an overhaul starts anew by itself.
"""

import hashlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal
from zipfile import ZipFile

import numpy as np
from pydantic import Field
from sqlalchemy import Connection, Engine, select, update

from trafolens.errors import ConflictError
from trafolens.fleet.assess.tap_models import LEARNED, chosen_model, learned_prefix
from trafolens.fleet.assets import Change, find_asset, mark_changed
from trafolens.fleet.database import EPOCH
from trafolens.fleet.history.events import ModelChoice, event_file, judge_again
from trafolens.fleet.history.verdicts import TapChangeVerdict
from trafolens.fleet.models import Models
from trafolens.fleet.storage.aliases import present_name
from trafolens.fleet.storage.nameplates import change_nameplates
from trafolens.fleet.transactions import changing, hold_named, retried, writing
from trafolens.oltc.condition.ending import may_be_a_soft_stop
from trafolens.oltc.model.kind import KIND as OLTC
from trafolens.oltc.sound.features import RATE_HZ
from trafolens.readers.audio import encode_wav, open_recording
from trafolens.registry.folder import DEFAULT
from trafolens.schema import Name, Schema
from trafolens.store import audit
from trafolens.store.datasets import add_dataset
from trafolens.store.fleet_tables import assets, events
from trafolens.store.jobs import Job, JobRequest, add_job, job_from_row
from trafolens.store.tables import jobs

# Operations to learn from. If the first are too unlike each other, more are tried.
_TRIES = (6, 9, 12, 18, 24)
_MOST_RECORDINGS = 500
# Of a recording of which one channel has to be cut out.
_MOST_SAMPLES = 600 * RATE_HZ


class TapReference(Schema):
    """How far the fleet is with a unit's healthy reference."""

    state: Literal["collecting", "learning", "to_confirm", "active", "failed"]
    message: str
    since: datetime | None = Field(description="The last overhaul. Earlier recordings do not count.")
    operations: int = Field(default=0, description="Those that are collected, or learned from.")
    needed: int = 0
    events: list[str] = Field(default=[], description="The recordings that hold them.")
    model: str | None = None
    job: str | None = None


class Confirmation(Schema):
    """A person's word on the recordings that a reference was learned from."""

    healthy: bool = Field(description="If not, they are excluded, and the fleet learns from later ones.")
    model: Name | None = Field(default=None, description="If given, this must be the one that waits.")


@dataclass(frozen=True)
class _Recording:
    id: str
    at: datetime
    digest: str
    operations: int


def _usable(connection: Connection, asset: str, since: datetime | None) -> tuple[list[_Recording], int]:
    """Return the distinct recordings of whole operations in order, and how many others there are."""
    query = (
        select(*events.c["id", "at", "file_digest", "verdict", "input"])
        .filter_by(asset_id=asset, kind="tap_change", excluded=False)
        .where(events.c.file_digest.is_not(None), events.c.at >= (since or EPOCH))
        .order_by(events.c.at, events.c.id)
        .limit(_MOST_RECORDINGS)
    )
    usable: dict[str, _Recording] = {}
    others = 0
    for row in connection.execute(query):
        heard = TapChangeVerdict.model_validate(row.verdict)
        is_whole = all(
            one.ending in ("finished", "unclear") or may_be_a_soft_stop(one.findings)
            for one in heard.operations
        )
        if heard.operations and is_whole and not heard.problems and not row.input.get("simulated"):
            usable.setdefault(
                row.file_digest, _Recording(row.id, row.at, row.file_digest, len(heard.operations))
            )
        else:
            others += 1
    return list(usable.values()), others


def _first(recordings: Sequence[_Recording], operations: int) -> Sequence[_Recording]:
    """Return the first recordings that hold so many operations, or all."""
    totals = np.cumsum([one.operations for one in recordings])
    return recordings[: int(np.searchsorted(totals, operations)) + 1]


def _job_named(connection: Connection, name: str) -> Job | None:
    query = select(jobs).filter_by(kind=OLTC.name, name=name).order_by(jobs.c.created_at.desc())
    row = connection.execute(query).first()
    return job_from_row(row._asdict()) if row else None


def _progress(connection: Connection, asset: str, choice: ModelChoice) -> TapReference:
    since = choice.since
    if choice.name != DEFAULT:
        origin = (
            "the reference that the fleet learned"
            if choice.name.startswith(LEARNED)
            else "its own site model"
        )
        return TapReference(
            state="active", message=f"Operations are judged by {origin}.", since=since, model=choice.name
        )
    (usable, others), failure = _usable(connection, asset, since), ""
    for needed in _TRIES:
        chosen = _first(usable, needed)
        count = sum(one.operations for one in chosen)
        known: dict[str, Any] = {
            "since": since,
            "operations": count,
            "needed": needed,
            "events": [one.id for one in chosen],
        }
        if count < needed:
            message = f"{failure}{count} of {needed} operations are collected for a healthy reference"
            message += f", since the work of {since:%Y-%m-%d}." if since else "."
            message += f" Passed over, for a problem or no whole operation: {others} recordings." * (
                others > 0
            )
            return TapReference(state="collecting", message=message, **known)
        name = (
            learned_prefix(since)
            + hashlib.sha256("".join(one.digest for one in chosen).encode()).hexdigest()[:12]
        )
        job = _job_named(connection, name)
        known |= {"model": name, "job": job and job.id}
        if job is None or job.finished_at is None:
            stage = "is learning" if job and job.state == "running" else "has yet to learn"
            return TapReference(
                state="learning", message=f"The worker {stage} from {count} operations.", **known
            )
        if job.promoted:
            message = (
                f"A reference is learned from {count} operations of {chosen[0].at:%Y-%m-%d} to "
                f"{chosen[-1].at:%Y-%m-%d}. Was the tap changer healthy then? A fault that it had would "
                "count as normal."
            )
            return TapReference(state="to_confirm", message=message, **known)
        reason = job.error or job.reason or "The job was cancelled."
        failure = f"The first {count} operations gave no reference. {reason} "
    message = f"{failure}Exclude the recordings that are unlike the rest, or train a site model with labels."
    return TapReference(state="failed", message=message, **known)


def tap_reference(engine: Engine, asset: str) -> TapReference:
    """Say how far a unit's reference is."""
    with engine.connect() as connection:
        asset = find_asset(connection, present_name(connection, asset)).id
        return _progress(connection, asset, chosen_model(connection, asset))


@retried
def confirm_reference(
    engine: Engine, actor: str, asset: str, word: Confirmation, now: datetime
) -> TapReference:
    """Put the reference that waits to use, or set its recordings aside. Saying it twice changes nothing."""
    with writing(engine) as connection:
        hold_named(connection, [asset := find_asset(connection, present_name(connection, asset)).id])
        found = _progress(connection, asset, chosen_model(connection, asset))
        is_meant = word.model in (None, found.model)
        if found.state == "to_confirm" and is_meant:
            if word.healthy:
                change_nameplates(connection, [(asset, "set", {"oltc_model": found.model})], now)
            else:
                connection.execute(update(events).where(events.c.id.in_(found.events)).values(excluded=True))
            audit.record(
                connection,
                actor,
                f"reference.{'confirm' if word.healthy else 'reject'}",
                f"{asset} {found.model}",
            )
            mark_changed(connection, [asset], Change.MODELS, now)
        elif word.healthy != (found.state == "active" and is_meant):
            raise ConflictError(
                f"That reference does not wait for a confirmation. {found.message}", "healthy"
            )
        return _progress(connection, asset, chosen_model(connection, asset))


def _one_channel(audio: bytes, channel: int) -> bytes:
    """Return the channel that a recording is judged by, since a job listens to all together."""
    parts, count = [], 0
    with open_recording(io.BytesIO(audio), channel) as recording:
        for block in recording.blocks(RATE_HZ):
            parts.append(block.samples[0])
            if (count := count + len(parts[-1])) > _MOST_SAMPLES:
                break
    return encode_wav(np.concatenate(parts), RATE_HZ)


@dataclass
class Learner:
    """Queues the jobs that are due. It looks again only at units that changed, or whose job is under way."""

    engine: Engine
    models: Models
    uploads_dir: Path
    lease_s: float
    settled: dict[str, int] = field(default_factory=dict)

    def new_jobs(self, now: datetime) -> Iterator[Job]:
        """Yield the jobs that it adds, for the workers to be told."""
        recorded = (
            select(events.c.asset_id).filter_by(kind="tap_change").where(events.c.file_digest.is_not(None))
        )
        with self.engine.connect() as connection:
            units = connection.execute(
                select(assets.c.id, assets.c.revision).where(assets.c.id.in_(recorded))
            ).all()
        for asset, revision in units:
            if self.settled.get(asset) == revision:
                continue
            found = self._look_at(asset, now)
            if found.state != "learning":
                self.settled[asset] = revision
            elif found.job is None and found.model:
                yield self._submit(found.model, found.events, now)

    def _look_at(self, asset: str, now: datetime) -> TapReference:
        with self.engine.connect() as connection:
            choice = chosen_model(connection, asset)
            judges = select(events.c.model).filter_by(asset_id=asset, kind="tap_change")
            judges = judges.where(events.c.at >= (choice.since or EPOCH), events.c.file_digest.is_not(None))
            used = {model["name"] for model in connection.scalars(judges) if model}
        # An overhaul that is logged late leaves verdicts of the reference from before it.
        if used - {choice.name} and not list(judge_again(self.engine, self.models, {asset: choice})):
            with changing(self.engine, asset) as connection:
                mark_changed(connection, [asset], Change.RECORDS, now)
        with self.engine.connect() as connection:
            return _progress(connection, asset, choice)

    def _submit(self, name: str, ids: Sequence[str], now: datetime) -> Job:
        with self.engine.connect() as connection:
            rows = connection.execute(
                select(*events.c["id", "at", "input"]).where(events.c.id.in_(ids))
            ).all()
        with TemporaryFile() as file:
            with ZipFile(file, "w") as archive:
                for row in sorted(rows, key=lambda row: ids.index(row.id)):
                    audio, channel = event_file(self.engine, row.id), row.input.get("channel")
                    # The reader goes by a file's content, so one suffix serves for all.
                    member = f"{row.at:%Y-%m-%dT%H%M%S}-{row.id[:6]}.wav"
                    archive.writestr(member, _one_channel(audio, channel) if channel else audio)
            file.seek(0)
            dataset = add_dataset(self.engine, self.uploads_dir, file)
        return add_job(
            self.engine, JobRequest(kind=OLTC.name, name=name, dataset=dataset.id), now, self.lease_s
        )
