"""Finished batches of toys in a file, so that runs can be resumed and merged.

The file is a numpy ``.npz`` archive. ``header`` is JSON: the format version, the model's
fingerprint, and for each batch its question, seed, index, size, number of entries and the
bounds that held its fits. ``values`` and ``counts`` hold those entries, batch after batch. A toy of
a study has several entries in a row. Format 1 lacks the bounds.
"""

import hashlib
import json
import time
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rooflow import _arguments
from rooflow._files import replacing
from rooflow._types import Array, FilePath
from rooflow.engines.protocol import Engine, Toys
from rooflow.engines.stops import Stop
from rooflow.errors import ModelError
from rooflow.spec import Parameter

FORMAT_VERSION = 2
_STEPS = np.array([[0.01], [0.1], [0.3], [0.9]])  # from a point to its probes, relative to each value


class BatchKey(NamedTuple):
    question: str
    seed: int
    number: int
    size: int


def _ends(parameter: Parameter) -> tuple[float, float]:
    """The range that goes into a fingerprint. Format 1 settled that some default ranges stand for bounds."""
    default = parameter.default_range
    if default is None or default.tool == "Combine" or (default.tool == "pyhf" and default.lower == 0):
        return float(parameter.lower), float(parameter.upper)
    return float(default.lower), float(default.upper)


def _probes(engine: Engine, centre: Array, steps: Array) -> list[float]:
    """The NLL at four points around a centre, in which all floating parameters differ."""
    lower, upper, fixed = np.array([(*_ends(p), p.fixed) for p in engine.parameters]).T
    waves = np.sin(np.outer([1.0, 1.7, 2.9, 4.1], np.arange(1, len(centre) + 1))) * steps
    moved = np.clip(centre + waves * np.where(centre, np.abs(centre), 2.0), lower, upper)
    nlls = engine.settled_nll(np.where(fixed, centre, moved))
    return list(np.nan_to_num(nlls, nan=-1, posinf=-1).tolist())


class Fingerprint(NamedTuple):
    """A digest of the engine and the parameters, and the NLL at a few points, compared with a tolerance."""

    digest: str
    probes: list[float]

    @classmethod
    def of(cls, engine: Engine) -> Fingerprint:
        table = [(p.name, float(p.value), *_ends(p), bool(p.fixed)) for p in engine.parameters]
        digest = hashlib.sha256(
            json.dumps(["roostats" if engine.evaluates_densities else engine.name, table]).encode()
        ).hexdigest()
        return cls(digest, _probes(engine, engine.point({}), _STEPS))

    def matches(self, other: Fingerprint) -> bool:
        """The NLLs may differ by a constant, and by what condensing events or integrating bins leaves."""
        ours, theirs = (np.subtract(each.probes, each.probes[0]) for each in (self, other))
        rounding = 1e-10 * np.abs(self.probes).max()
        return self.digest == other.digest and np.allclose(ours, theirs, rtol=1e-6, atol=1e-7 + rounding)


def likelihoods_digest(likelihoods: Iterable[tuple[Engine, Mapping[str, float]]], settings: object) -> str:
    """Differs if the settings, any engine or the values put into one do.

    A fingerprint alone would miss a template that acts only once a fixed parameter has another value.
    """
    described = [settings]
    for engine, values in likelihoods:
        nlls = [
            *_probes(engine, engine.point(values), _STEPS),
            *_probes(engine, engine.point(values), -_STEPS),
        ]
        described += [Fingerprint.of(engine).digest, sorted(values.items()), [f"{nll:.10g}" for nll in nlls]]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


Batches = dict[BatchKey, Toys]


def _read(path: FilePath) -> tuple[Fingerprint, Batches]:
    try:
        with Path(path).open("rb") as file, np.load(file) as archive:
            header = json.loads(archive["header"].tobytes())
            version = header["version"]
            if version in (1, FORMAT_VERSION):
                cuts = np.cumsum([row[4] for row in header["batches"]], dtype=int)
                parts = zip(np.split(archive["values"], cuts), np.split(archive["counts"], cuts), strict=True)
                batches = {
                    BatchKey(*row[:4]): Toys(*part, frozenset(Stop(*stop) for stop in row[5:]))
                    for row, part in zip(header["batches"], parts, strict=False)
                }
                return Fingerprint(*header["fingerprint"]), batches
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}; check the path") from None
    except ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error:
        raise ModelError(
            f"{path} is damaged or is no rooflow checkpoint; move it away or choose another name"
        ) from None
    raise ModelError(
        f"{path} has checkpoint format {version}, and this rooflow reads {FORMAT_VERSION}; upgrade rooflow"
    )


def _write(path: FilePath, fingerprint: Fingerprint, batches: Batches) -> None:
    rows = [[*key, len(toys.values), *sorted(toys.stops)] for key, toys in batches.items()]
    header = json.dumps({"version": FORMAT_VERSION, "fingerprint": fingerprint, "batches": rows})
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(
            file,
            header=np.frombuffer(header.encode(), np.uint8),
            values=np.concatenate([np.empty(0), *(toys.values for toys in batches.values())]),
            counts=np.concatenate([np.empty(0, np.int64), *(toys.counts for toys in batches.values())]),
        )


def _read_matching(path: FilePath, expected: Fingerprint, than: FilePath) -> Batches:
    fingerprint, batches = _read(path)
    if not fingerprint.matches(expected):
        raise ModelError(
            f"{path} holds toys of another model, data set or engine than {than}; use another checkpoint file"
        )
    return batches


class Checkpoint:
    """The batches of one model, saved from time to time."""

    def __init__(self, path: FilePath, engine: Engine) -> None:
        self._path, self._fingerprint = _arguments.file_path("checkpoint", path), Fingerprint.of(engine)
        self.batches: Batches = {}
        self._saved = -1
        self._due = 0.0
        self.save()  # so that a bad path is known before the work, not after it

    def save(self, *, only_if_due: bool = False) -> None:
        started = time.monotonic()
        if len(self.batches) == self._saved or (only_if_due and started < self._due):
            return
        stored: Batches | None = None
        if Path(self._path).exists():
            # Another run may have added to the file since.
            stored = _read_matching(self._path, self._fingerprint, "this one")
            self.batches.update({key: toys for key, toys in stored.items() if key not in self.batches})
        if stored is None or len(stored) < len(self.batches):
            _write(self._path, self._fingerprint, self.batches)
        self._saved = len(self.batches)
        self._due = time.monotonic() + max(1.0, 30 * (time.monotonic() - started))


def merge_checkpoints(paths: Iterable[FilePath], output: FilePath) -> int:
    """Pool the toys of runs with different seeds into one checkpoint file.

    Parameters
    ----------
    paths
        The checkpoint files. They must be of the same model, data and engine, and no two may share a seed.
    output
        The file to write. If it exists, it must be among ``paths``. A runner or a study that is given it as
        its ``checkpoint`` uses the toys of all seeds.

    Returns
    -------
    int
        The number of seeds in the merged file.

    Examples
    --------
    >>> import tempfile, rooflow as rf
    >>> model = rf.counting(observed=6, signal=3, backgrounds=3)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     files = [f"{folder}/toys_{seed}.npz" for seed in (1, 2)]
    ...     for seed, file in enumerate(files, 1):
    ...         result = rf.Frequentist(model, toys=200, seed=seed, workers=1, checkpoint=file).cls()
    ...     merge_checkpoints(files, f"{folder}/all.npz")
    2
    """
    if isinstance(paths, str | PathLike) or not isinstance(paths, Iterable):
        raise _arguments.refused("paths", paths, "a list of checkpoint files")
    files, output = (
        [_arguments.file_path("a checkpoint", p) for p in paths],
        _arguments.file_path("output", output),
    )
    if not files:
        raise ModelError("there are no checkpoints to merge; name at least one")
    if Path(output).exists() and not any(Path(output).resolve() == Path(file).resolve() for file in files):
        raise ModelError(f"{output} exists and would be lost; merge it too, or choose another name")
    merged: Batches = {}
    origins: dict[int, FilePath] = {}
    first = _read(files[0])[0]
    for file in files:
        batches = _read_matching(file, first, files[0])
        seeds = {key.seed for key in batches}
        for seed in sorted(seeds & origins.keys()):
            raise ModelError(
                f"{file} and {origins[seed]} both used seed {seed}, so their toys repeat; leave one out"
            )
        origins |= dict.fromkeys(seeds, file)
        merged |= batches
    _write(output, first, merged)
    return len(origins)
