"""The report's charts, each as the URI of an SVG image."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from scenemill.pipelines.analysis.drops import SETS, Drop
from scenemill.pipelines.analysis.pages import data_uri
from scenemill.train.checkpoint import History
from scenemill.train.reasoner.magnitudes import Magnitude

_BLUE, _ORANGE, _GREEN, _GREY = "#2563c9", "#d9730d", "#1a8655", "#5b6472"
_STYLE = {
    "axes.edgecolor": "#c4cad3",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={[_BLUE, _GREEN, _ORANGE, _GREY]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#eceef2",
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "scenemill",
    "text.parse_math": False,  # a label may hold dollar signs
}
_WIDE, _NARROW = (6.4, 3.3), (4.0, 2.7)
_NAMED_CONCEPTS = 3


def label_tail(counts: Mapping[str, Sequence[int]]) -> str:
    """Uses against rank, for each kind of label."""
    with _chart(_WIDE, "rank of the label", "uses in the training graphs") as axes:
        for kind, uses in counts.items():
            ranked = sorted(filter(None, uses), reverse=True)
            axes.loglog(range(1, len(ranked) + 1), ranked, ".-", markersize=3, label=kind)
        axes.legend()
        return _uri(axes)


def training_curve(history: History, score: str) -> str:
    """The loss, and on a second axis the validation `score`."""
    with _chart(_NARROW, "step", "loss") as axes:
        axes.plot(*zip(*history.losses, strict=True), linewidth=1)
        axes.yaxis.label.set_color(_BLUE)
        if history.scores:
            second = axes.twinx()
            second.plot(*zip(*history.scores, strict=True), "o-", color=_ORANGE, markersize=4)
            second.set_ylabel(score, color=_ORANGE)
            second.set_ylim(top=min(100.5, second.get_ylim()[1]))
            second.grid(False)
        return _uri(axes)


def magnitudes(concepts: Sequence[Magnitude]) -> str:
    """Magnitude against frequency, with the extremes named."""
    with _chart(_WIDE, "training queries that the concept answers", "magnitude in query") as axes:
        axes.scatter([c.answered for c in concepts], [c.magnitude for c in concepts], 14, alpha=0.6)
        axes.set_xscale("log")
        ranked = sorted(concepts, key=lambda concept: concept.magnitude)
        for concept in dict.fromkeys(ranked[:_NAMED_CONCEPTS] + ranked[-_NAMED_CONCEPTS:]):
            text = "".join(filter(str.isprintable, concept.concept))[:24]
            point = concept.answered, concept.magnitude
            axes.annotate(text, point, (4, 2), textcoords="offset points", color=_GREY, size=8)
        return _uri(axes)


def accuracy_drops(drops: Sequence[Drop]) -> str:
    """A curve for each set that has questions."""
    with _chart(
        _WIDE, "share of the removable steps that is removed, %", "change in accuracy, points"
    ) as axes:
        shares = [drop.removed or 0 for drop in drops]
        for name in SETS:
            if values := [-value for d in drops if (value := d.drop[name]) is not None]:
                axes.plot(shares, values, "o-", markersize=4, label=name)
        if values := [-d.drop_from_programs for d in drops if d.drop_from_programs is not None]:
            axes.plot(shares, values, "--", color=_GREY, label="all, from the shortened programs")
        axes.legend()
        return _uri(axes)


@contextmanager
def _chart(size: tuple[float, float], x: str, y: str) -> Iterator[Axes]:
    # matplotlib warns of characters that its own font lacks, though it does not draw them.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        yield Figure(size, layout="constrained").add_subplot(xlabel=x, ylabel=y)


def _uri(axes: Axes) -> str:
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":  # the usual labels are mathematics, which is turned off
            axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            axis.set_minor_formatter(NullFormatter())
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return data_uri("image/svg+xml", svg.getvalue())
