"""The bodies of requests and answers, which are also the OpenAPI description."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from overdub.tools.service.jobs import State

Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Size = Annotated[int, Field(gt=0)] | Text

_RECORDING = "A recording's id or name, or its path on the service's machine."


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class LowerLimits(_Request):
    """A job may ask for less than the service allows."""

    seconds: Seconds | None = None
    memory: Size | None = Field(default=None, description='Bytes, or a size such as "512M".')
    disk: Size | None = Field(default=None, description='Bytes, or a size such as "512M".')


class JobRequest(_Request):
    timeout: Seconds | None = Field(
        default=None, description="A replay is inconclusive after this long."
    )
    limits: LowerLimits = LowerLimits()
    show_secrets: bool = Field(False, description="Do not mask the credentials that it quotes.")


class ReplayRequest(JobRequest):
    swap: list[Text] = Field([], description='"OLD=NEW" or "PATH". NEW may be "build:NAME".')
    env: list[Text] = Field([], description='"NAME=VALUE".')
    command: list[Word] = Field([], description="Another command line.")
    only: list[Literal["sockets", "clients", "upstreams", "files", "stdout", "stderr"]] = Field(
        [], description="The outputs that decide the verdict. By default, all."
    )
    ignore: list[Text] = Field([], description="Bytes that match these are no difference.")
    ignore_field: list[Text] = Field([], description='Nor are these fields, as "header.server".')


class ExplorationRequest(ReplayRequest):
    recording: Text = Field(description=_RECORDING)
    index: bool = Field(True, description="Prepare the diff at once, and not on first use.")


class ValidationRequest(ReplayRequest):
    recordings: list[Text] = Field(min_length=1, description=_RECORDING)
    each: list[Text] = Field([], description='"OLD=GLOB". GLOB may be "build:PATTERN".')


class DiffRequest(JobRequest):
    first: Text = Field(description=_RECORDING)
    second: Text = Field(description=_RECORDING)
    events_only: bool = Field(False, description="Do not replay both to compare their outputs.")


class Opening(_Request):
    path: Text = Field(description="Of a recording or a pack on the service's machine.")


class Refusal(BaseModel):
    detail: str


class JobProgress(BaseModel):
    stage: str
    done: int
    total: int
    worker: str | None = None
    memory: int | None = Field(default=None, description="The most bytes seen so far.")
    disk: int | None = None


class Outdated(BaseModel):
    kind: Literal["recording", "swap"]
    path: str
    name: str
    fate: Literal["deleted", "replaced"]


class Job(BaseModel):
    id: str
    kind: Literal["exploration", "validation", "diff", "index"]
    state: State
    request: dict[str, Any] = Field(description="With absolute paths, and every limit.")
    recordings: dict[str, str] = Field(description="The id of each recording, by its path.")
    created: float = Field(description="Seconds since the epoch.")
    started: float | None
    ended: float | None
    attempts: int
    progress: JobProgress | None
    verdict: str | None
    error: str | None = Field(description="Why it failed.")
    report: dict[str, Any] | None = Field(
        default=None, description="Once done. Lists leave it out."
    )
    mutated: str | None = Field(default=None, description="The name of its mutated recording.")
    outdated: list[Outdated] = Field([], description="Its inputs that have changed since.")


class Recording(BaseModel):
    """It also has the facts of `overdub info --json`, unless it has an error."""

    model_config = ConfigDict(extra="allow")

    id: str
    name: str
    origin: Literal["upload", "store", "exploration", "path"]
    path: str
    version: str | None = Field(description="Another once it is replaced.")
    live: bool = Field(description="It is still being recorded.")
    missing: list[str] = Field([], description="Recorded paths whose stored copies are lost.")
    error: str | None = None


class Build(BaseModel):
    name: str
    path: str
    directory: bool
    uploaded: float
    version: str = Field(description="Another once it is replaced.")


class WrittenFile(BaseModel):
    path: str
    size: int
    mode: int
    link: str | None = Field(description="The target, if it is a symbolic link.")
    route: str = Field(description="Where to get it, below the exploration's own route.")


class Event(BaseModel):
    number: int
    time: float = Field(description="Seconds since the start.")
    task: int
    kind: Literal["syscall", "signal", "own", "insn"]
    name: str
    text: str


class _Page(BaseModel):
    total: int = Field(description="Before filtering.")
    next: int | None = Field(description="The `from` of the next page, if there is one.")


class EventPage(_Page):
    events: list[Event]


class Row(BaseModel):
    row: int
    edit: Literal["matched", "added", "deleted", "replaced"]
    change: int | None = Field(description="The same for all repeats of one change.")
    first: int | None = Field(description="The event's number in the first recording.")
    first_text: str | None
    second: int | None
    second_text: str | None


class RowPage(_Page):
    rows: list[Row]
