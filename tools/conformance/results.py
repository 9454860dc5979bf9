"""What became of each case, kept between runs so that only some need repeating."""

import enum
import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path


class Stage(enum.IntEnum):
    """The last way of running in which a case passed."""

    NONE = 0
    UNRECORDED = 1
    RECORDED = 2
    REPLAYED = 3


@dataclass(frozen=True)
class CaseResult:
    stage: Stage
    detail: str = ""
    """What went wrong at the next stage."""

    @property
    def remains(self) -> bool:
        return Stage.NONE < self.stage < Stage.REPLAYED


Outcomes = dict[str, CaseResult]


@dataclass(frozen=True)
class Store:
    folder: Path

    def load(self, group: str) -> Outcomes | None:
        try:
            saved = json.loads((self.folder / f"{group}.json").read_text())
        except FileNotFoundError:
            return None
        return {
            name: CaseResult(Stage(case["stage"]), case["detail"]) for name, case in saved.items()
        }

    def save(self, group: str, outcomes: Outcomes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self.folder / f"{group}.partial"
        cases = {name: asdict(outcome) for name, outcome in outcomes.items()}
        partial.write_text(json.dumps(cases, indent=1))
        partial.replace(self.folder / f"{group}.json")

    def keep(self, take: Path, case: str) -> None:
        """Keep the recording in which `case` did not replay."""
        kept = self.folder / "diverged" / case
        shutil.rmtree(kept, ignore_errors=True)
        kept.parent.mkdir(parents=True, exist_ok=True)
        if take.exists():
            shutil.move(take, kept)
