"""Finding the files that the XML names."""

from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

from rooflow.errors import ModelError, naming
from rooflow.workspace.storage import opened

_FILES = ("InputFile", "HistoFileHigh", "HistoFileLow")


class Finder:
    """Finds files whose paths were written for another working directory, or before a move."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.whole: set[Path] = set()
        self._found: dict[tuple[str, Path], Path] = {}
        self._shortened: dict[Path, tuple[str, ...]] = {}

    def find(self, written: str, beside: Path) -> Path:
        if (written, beside) not in self._found:
            self._found[written, beside] = self._search(written.strip(), beside)
        return self._found[written, beside]

    def _search(self, written: str, beside: Path) -> Path:
        parts = PurePosixPath(written).parts
        bases = (self.folder, beside, *self.folder.parents[:2])
        here = Path(written).resolve()
        for start in range(len(parts)):
            files = {file.resolve() for base in bases if (file := base.joinpath(*parts[start:])).is_file()}
            if start == 0 and here.is_file() and (here in files or not files):
                return here
            if len(files) > 1:
                raise ModelError(
                    f"{written!r} could be {' or '.join(sorted(map(str, files)))}; give its full path"
                )
            for file in files:
                if start and self._shortened.setdefault(file, parts) != parts:
                    raise ModelError(
                        f"{written!r} and another missing file both end as {file}; correct the paths"
                    )
                return file
        raise ModelError(f"cannot find {written!r}, nor its end, in or above {self.folder}; correct the path")


def locate_histograms(channel: Element, finder: Finder, folder: Path) -> None:
    for element in channel.iter():
        for key in _FILES:
            if written := element.get(key):
                file = finder.find(written, folder)
                element.set(key, str(file))
                if file not in finder.whole:
                    with naming(file), opened(file):
                        finder.whole.add(file)
