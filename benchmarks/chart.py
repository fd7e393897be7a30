"""The README's chart of training times."""

import numpy as np
from matplotlib.figure import Figure

_COLOURS = {"hullgap": "#0072B2", "intelex": "#E69F00", "scikit-learn": "#777777"}
_MARKERS = dict(zip(_COLOURS, "osD", strict=True))


def draw(seconds, path):
    """``seconds`` has, for each data set, the time of each library."""
    figure = Figure(figsize=(7.2, 3.3), layout="constrained")
    ax, places = figure.subplots(), np.arange(len(seconds))
    times = list(seconds.values())
    ax.hlines(places, [min(own.values()) for own in times], [max(own.values()) for own in times], "#dddddd", zorder=1)
    for library in sorted(times[0], key=list(_COLOURS).index):
        name = "scikit-learn-intelex" if library == "intelex" else library
        ax.scatter([own[library] for own in times], places, c=_COLOURS[library], marker=_MARKERS[library], label=name)
    ax.set(xscale="log", xlabel="seconds to train SVC with the RBF kernel; left is faster")
    ax.set_yticks(places, list(seconds))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.invert_yaxis()
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    figure.legend(loc="outside upper center", ncols=len(times[0]), frameon=False)
    figure.savefig(path, dpi=110)
