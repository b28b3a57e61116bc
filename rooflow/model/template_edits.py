"""The edits that only a binned model has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from rooflow import _arguments as check
from rooflow._matching import matching
from rooflow.errors import ModelError
from rooflow.spec import BinnedSpec, edits, rebinning, variations

type Names = str | Sequence[str]


def patterns(what: str, given: Sequence[Names]) -> list[str]:
    return [pattern for each in given for pattern in check.names(what, each)]


def _nuisances(spec: BinnedSpec, given: Sequence[Names]) -> list[str]:
    names = [parameter.name for parameter in spec.parameters]
    return matching("parameter", patterns("a parameter", given), names, spec.groups, spared=spec.pois)


class TemplateEdits(ABC):
    """A part of `Model`. Each edit returns a new one."""

    @abstractmethod
    def __init__(self, source: BinnedSpec) -> None: ...

    @abstractmethod
    def require_spec(self, refusal: str = "{}") -> BinnedSpec: ...

    def _templates(self, action: str) -> BinnedSpec:
        return self.require_spec(f"only binned models can be {action}, and {{}}")

    def rebinned(self, edges: Mapping[str, Any]) -> Self:
        """The model with some bins merged. Their statistical errors add in quadrature.

        Parameters
        ----------
        edges
            A mapping from a channel's name, or a glob, to those of its bin edges that stay, the first and
            the last among them. The number 1 in their place merges all its bins. The edges of a channel
            without an axis are 0, 1, 2 and so on.

        Returns
        -------
        Model
            A new model.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.counting([12, 5, 1], signal=[4, 3, 2], backgrounds=[8, 2, 1])
        >>> model.rebinned({"*": [0, 1, 3]}).spec.channels[0].observed.tolist()
        [12.0, 6.0]
        """
        spec = self._templates("rebinned")
        if not isinstance(edges, Mapping):
            raise check.refused("edges", edges, "a mapping such as {'SR': [500, 800, 2000]}")
        chosen = {
            name: own
            for pattern, own in edges.items()
            for name in matching("channel", check.name("a channel", pattern), spec.channel_names)
        }
        return type(self)(rebinning.rebinned(spec, chosen))

    def smoothed(self, *parameters: Names, span: float | None = None) -> Self:
        """The model with the noise taken out of some systematics' shapes.

        The ratio of each variation to its nominal is smoothed by locally weighted linear regression
        (LOWESS; Cleveland, JASA 74 (1979) 829), in which a bin counts by its yield. Totals do not change.

        Parameters
        ----------
        *parameters
            The systematics to smooth, as names, groups or globs.
        span
            How many bins to each side count, at least 2. By default cross-validation chooses for each shape.

        Returns
        -------
        Model
            A new model; this one is unchanged.

        Examples
        --------
        >>> import rooflow as rf
        >>> top = rf.Sample([100] * 5, modifiers=[rf.Shape("jes", up=[114, 106, 114, 106, 110])])
        >>> model = rf.templates({"sr": rf.Channel([100] * 5, [1] * 5, {"top": top})})
        >>> (shift,) = model.smoothed("jes").spec.channels[0].samples[-1].modifiers
        >>> shift.up.round().tolist()
        [12.0, 11.0, 10.0, 9.0, 8.0]
        """
        spec = self._templates("smoothed")
        if span is not None and check.real_number("span", span) < 2:
            raise check.refused("span", span, "a number of bins, at least 2")
        return type(self)(variations.smoothed(spec, _nuisances(spec, parameters), span))

    def symmetrised(self, *parameters: Names, by: str = "mean") -> Self:
        """The model in which some systematics shift down as far as up. A lone side is mirrored.

        Parameters
        ----------
        *parameters
            The systematics to symmetrise, as names, groups or globs.
        by
            ``"mean"`` takes half the difference between up and down, which cancels where both lie on one
            side. ``"larger"`` takes the larger shift in each bin.

        Returns
        -------
        Model
            A new model; this one is unchanged.

        Examples
        --------
        >>> import rooflow as rf
        >>> top = rf.Sample([100], modifiers=[rf.Shape("jes", down=[90], up=[130])])
        >>> model = rf.templates({"sr": rf.Channel([100], [5], {"top": top})})
        >>> (shift,) = model.symmetrised("jes").spec.channels[0].samples[-1].modifiers
        >>> shift.down.tolist(), shift.up.tolist()
        ([-20.0], [20.0])
        """
        spec, by = self._templates("symmetrised"), check.choice("by", by, ("mean", "larger"))
        return type(self)(variations.symmetrised(spec, _nuisances(spec, parameters), larger=by == "larger"))

    def decorrelated(self, *parameters: Names, by: Names = "channel") -> Self:
        """The model in which some parameters are split into independent ones, such as ``jes_SR``.

        Parameters
        ----------
        *parameters
            The parameters to split, as names, groups or globs. Each name becomes the group of its parts.
        by
            ``"channel"`` makes a parameter for each channel, and ``"sample"`` one for each sample. ``"kind"``
            parts the effect on the normalisation from that on the shape. A list does several of these.

        Returns
        -------
        Model
            A new model; this one is unchanged.

        Examples
        --------
        >>> import rooflow as rf
        >>> region = rf.Channel([100], [5], {"top": rf.Sample([100], modifiers=[rf.Norm("jes", 0.1)])})
        >>> rf.templates({"SR": region, "CR": region}).decorrelated("jes").groups["jes"]
        ('jes_SR', 'jes_CR')
        """
        spec = self._templates("decorrelated")
        ways = [check.choice("by", way, ("channel", "sample", "kind")) for way in check.names("by", by)]
        return type(self)(variations.decorrelated(spec, _nuisances(spec, parameters), ways))

    def pruned(
        self,
        *parameters: Names,
        samples: Names = (),
        below: float | None = None,
        only_in: Names | None = None,
    ) -> Self:
        """The model without some modifiers, or some samples. A factor goes into the yields.

        Parameters
        ----------
        *parameters
            Names, groups or globs of the parameters whose modifiers go.
        samples
            The names of samples to remove altogether, or globs.
        below
            Remove only the norms and shapes that change no bin of their sample by this fraction at one
            sigma. Without ``parameters``, all constrained ones are looked at.
        only_in
            Remove the modifiers only from these samples.

        Returns
        -------
        Model
            A new model; this one is unchanged.

        Examples
        --------
        >>> import rooflow as rf
        >>> top = rf.Sample([100], modifiers=[rf.Norm("jes", 0.1), rf.Norm("pileup", 0.001)])
        >>> model = rf.templates({"sr": rf.Channel([100], [5], {"top": top})})
        >>> [parameter.name for parameter in model.pruned(below=0.01).parameters]
        ['mu', 'jes']
        """
        spec = self.require_spec(
            "only binned models have modifiers and samples to prune, and {}; "
            "use fixed, which takes a parameter's effect out as well"
        )
        known = edits.sample_names(spec)
        gone = matching("sample", check.names("samples", samples), known)
        if below is None and only_in is None:
            return type(self)(edits.pruned(spec, set(_nuisances(spec, parameters)), gone))
        if below is None and not parameters:
            raise ModelError("only_in says where to prune; also name the parameters, or give below")
        within = known if only_in is None else matching("sample", check.names("only_in", only_in), known)
        names = set(_nuisances(spec, parameters or ["*"]))
        if below is None:
            spec = variations.pruned_in(spec, names, within)
        else:
            spec = variations.pruned_below(spec, names, within, check.fraction("below", below))
        return type(self)(edits.pruned(spec, (), gone))

    def as_validation(self, *channels: Names) -> Self:
        """The model in which these channels, and no others, are predicted by `yields` but never fitted.

        Parameters
        ----------
        *channels
            The names of the validation regions, or globs. Without any, all channels are fitted again.

        Returns
        -------
        Model
            A new model; this one is unchanged.

        Examples
        --------
        >>> import rooflow as rf
        >>> model = rf.combine({"ee": rf.counting(5, 3, 2), "mm": rf.counting(7, 4, 3)})
        >>> model.as_validation("mm_sr").validation_channels
        ('mm_sr',)
        """
        spec = self._templates("given validation regions")
        names = matching("channel", patterns("a channel", channels), spec.channel_names)
        marked = tuple(replace(channel, validation=channel.name in names) for channel in spec.channels)
        return type(self)(replace(spec, channels=marked))

    def _with_bins_apart(self, bins: Any) -> tuple[Self, list[str]]:
        """The model in which these bins are channels of their own, and the names of those."""
        spec = self._templates("masked or blinded by bin")
        if not isinstance(bins, Mapping):
            raise check.refused("bins", bins, "a mapping such as {'SR': [2, 3]}")
        split, names = rebinning.with_bins_apart(spec, bins)
        return type(self)(split), names
