"""Draw the headline races as one small SVG."""

from collections import abc
import pathlib

import matplotlib
from matplotlib import figure

from tools.benchmark import measure, race

_OURS, _OTHERS = '#1f6fb2', '#a9b1b8'


def save(results: abc.Sequence[race.Result], path: pathlib.Path) -> None:
    # Text stays text, and the same figures give the same file.
    matplotlib.rc('svg', fonttype='none', hashsalt='plot')
    matplotlib.rc('font', size=9)
    heights = [len(result.medians) for result in results]
    canvas = figure.Figure(
        figsize=(6.4, 0.25 * sum(heights) + 0.4 * len(results)),
        layout='constrained',
    )
    panels = canvas.subplots(
        len(results), squeeze=False, height_ratios=heights
    )
    for panel, result in zip(panels.flat, results, strict=True):
        names = list(result.medians)
        bars = panel.barh(
            names,
            [row[measure.WALL] for row in result.medians.values()],
            color=[_OURS if name == 'ours' else _OTHERS for name in names],
        )
        panel.bar_label(bars, fmt='%.1f s', padding=3)
        panel.set_title(result.race.title, loc='left', fontsize=9)
        panel.invert_yaxis()
        panel.margins(x=0.12)
        panel.set_xticks([])
        panel.tick_params(left=False)
        panel.set_frame_on(False)
    canvas.savefig(path, format='svg', metadata={'Date': None})
