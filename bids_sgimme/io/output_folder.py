"""The one way in which results reach an output folder.

Results are written elsewhere, and moved in when they are whole. Nothing is lost on the way:

- A result that is replaced by other numbers, or withdrawn, is copied to ``logs/RUN/previous/``.
- A figure that was edited stays where it is.
- Any other file in the way, which is not as we wrote it, is copied there too.
"""

import logging
import shutil
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from bids_sgimme.core.messages import listed
from bids_sgimme.io.bundles import MANIFESTS, Bundle, checksum, is_figure
from bids_sgimme.io.dataset import run_id
from bids_sgimme.io.files import copy_file, write_text

logger = logging.getLogger(__name__)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and a scheduler's SIGTERM until the files are in place."""
    received: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(target)
    except OSError:  # as from another file system
        copy_file(source, target)


@dataclass(frozen=True)
class _Change:
    """One bundle taking the place of another. Either may be absent."""

    old: Bundle | None
    new: Bundle | None
    present: dict[str, str | None]  #: the checksums of what lies under their names now

    @property
    def loses_numbers(self) -> bool:
        if self.old is None or not self.old.contents:
            return False
        return self.new is None or self.new.contents != self.old.contents

    def altered(self) -> list[str]:
        """Name the files in the way that are neither as we wrote them nor as we will."""
        old, new = (bundle.files if bundle else {} for bundle in (self.old, self.new))
        files = self.present.items()
        return [name for name, now in files if now not in (None, old.get(name), new.get(name))]

    def edited_figures(self) -> set[str]:
        ours = self.old.files if self.old else {}
        return {name for name in self.altered() if is_figure(name) and name in ours}


@dataclass(frozen=True)
class OutputFolder:
    """An output folder, during one run. Several processes of that run may publish in it."""

    root: Path
    run: str = field(default_factory=run_id)
    announced: bool = True  #: whether the user is told what is replaced

    @property
    def logs(self) -> Path:
        """The run's folder of logs."""
        return self.root / "logs" / self.run

    @property
    def previous(self) -> Path:
        """Where this run keeps what it replaces."""
        return self.logs / "previous"

    @property
    def shares(self) -> Path:
        """Where cluster jobs leave their shares of the resamples."""
        return self.root / "group" / "resampling"

    def holds(self, record: str, fingerprint: str) -> bool:
        """Say whether a result is here, is whole, and was made from the same inputs."""
        bundle = Bundle.read(self.root, record)
        return bundle is not None and bundle.fingerprint == fingerprint and bundle.is_whole()

    def _change(self, record: str, new: Bundle | None) -> _Change:
        old = Bundle.read(self.root, record)
        names = {name for bundle in (old, new) if bundle for name in bundle.files}
        return _Change(old, new, {name: checksum(self.root / name) for name in sorted(names)})

    def publish(
        self, bundles: Sequence[Bundle], withdraw: Sequence[str] = (), *, keep: bool = False
    ) -> None:
        """Move whole results in together, and take out those whose records ``withdraw`` names.

        With ``keep``, what was there is kept even if no number in it changes.
        """
        changes = [self._change(bundle.record, bundle) for bundle in bundles]
        changes += [self._change(record, None) for record in withdraw]
        ours = {item for change in changes if change.old for item in change.old.files.items()}
        keep = keep or any(change.loses_numbers for change in changes)
        for change in changes:
            altered = [n for n in change.altered() if (n, change.present[n]) not in ours]
            self._keep(change, altered, everything=keep)
        taken = {name for bundle in bundles for name in bundle.files}
        with _uninterrupted():
            for change in changes:
                self._take_out(change, taken)
            for change in changes:
                self._put_in(change)

    def _keep(self, change: _Change, altered: list[str], everything: bool) -> None:
        edited = change.edited_figures()
        altered = [name for name in altered if name not in edited]
        self._note("altered", altered)
        if change.old and change.loses_numbers:
            self._note("replaced", [Path(change.old.record).stem.removesuffix("_summary")])
        for name in change.present if everything else altered:
            if change.present[name] and not (self.previous / name).exists():
                copy_file(self.root / name, self.previous / name)

    def _take_out(self, change: _Change, taken: set[str]) -> None:
        """Remove the old files that nothing replaces; first the record, if numbers change."""
        if (old := change.old) is None:
            return
        edited = change.edited_figures()
        gone = [name for name in old.files if name not in taken and name not in edited]
        for name in [old.record] * change.loses_numbers + gone:
            (self.root / name).unlink(missing_ok=True)
            change.present[name] = None
        if change.new is None:
            old.manifest.unlink(missing_ok=True)
        for folder in sorted({f for name in gone for f in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):  # unless it is empty
                (self.root / folder).rmdir()

    def _put_in(self, change: _Change) -> None:
        if (new := change.new) is None:
            return
        edited = change.edited_figures()
        for name in sorted(new.files, key=lambda name: name == new.record):
            if name in edited:
                if change.old and change.old.files[name] != new.files[name]:
                    self._note("edited-figures", [name])
            elif change.present[name] != new.files[name]:
                _move(new.root / name, self.root / name)
        if (placed := replace(new, root=self.root)) != change.old:
            placed.write_manifest()

    def publish_series(self, bundle: Bundle, person: str) -> None:
        """Publish an extraction. If it changes a person's series, their networks are outdated."""
        old = Bundle.read(self.root, bundle.record)
        if old is not None and old.contents != bundle.contents and (self.root / "group").is_dir():
            write_text(self._outdated / person, "The series changed after the group level ran.\n")
        self.publish([bundle])

    @property
    def _outdated(self) -> Path:
        return self.root / MANIFESTS / "outdated"

    def has_newer_series(self, person: str) -> bool:
        """Say whether a person's series changed after the group results were made."""
        return (self._outdated / person).exists()

    def note_group_results(self) -> None:
        """Record that the group results were made from everyone's present series."""
        shutil.rmtree(self._outdated, ignore_errors=True)

    def _note(self, kind: str, names: Sequence[str]) -> None:
        """Add to one of the lists in the logs that ``announce`` reads."""
        if names and self.announced:
            self.logs.mkdir(parents=True, exist_ok=True)
            with (self.logs / f"{kind}.txt").open("a", encoding="utf-8") as file:
                file.writelines(f"{name}\n" for name in names)

    def _noted(self, kind: str) -> list[str]:
        path = self.logs / f"{kind}.txt"
        return path.read_text(encoding="utf-8").splitlines() if path.is_file() else []

    def announce(self) -> None:
        """Tell the user what was replaced, and where it is now."""
        if names := self._noted("replaced"):
            logger.warning(
                "Earlier results were replaced (%s). They are kept in %s.",
                listed(names, 3),
                self.previous,
            )
        if names := self._noted("altered"):
            logger.warning(
                "Files that were not as this program wrote them were in the way (%s). They are "
                "kept in %s.",
                listed(names, 3),
                self.previous,
            )
        if names := self._noted("edited-figures"):
            logger.warning(
                "Figures that were edited by hand stay as they are, and may show earlier results "
                "(%s). Rename one to get it anew.",
                listed(names, 3),
            )
