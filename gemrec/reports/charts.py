"""The look that every chart shares. No pyplot, so there is no window and no global state."""

from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Told apart with the common kinds of colour blindness too. page.css has the same ones.
BLUE, ORANGE, GREEN, PURPLE, GREY = "#2457c5", "#d9730d", "#12866a", "#9b4dca", "#7b8494"
INK, _RULE = "#1c2330", "#e4e7ed"

_DOTS_PER_INCH = 170


def chart(x_label: str, y_label: str, size: tuple[float, float] = (4.6, 3.1)) -> Axes:
    """Empty axes. The default size, in inches, suits half a page or the width of a phone."""
    axes = Figure(figsize=size, layout="constrained").subplots()
    axes.set_prop_cycle(color=[BLUE, ORANGE, GREEN, PURPLE, GREY])
    axes.set_xlabel(x_label, color=INK, fontsize=9.5, parse_math=False)
    axes.set_ylabel(y_label, color=INK, fontsize=9.5, parse_math=False)
    axes.tick_params(which="both", length=0, labelsize=9, labelcolor=INK, pad=5)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.grid(color=_RULE, linewidth=0.8)
    axes.set_axisbelow(True)
    return axes


def png(axes: Axes) -> bytes:
    """The finished chart, with a legend above it if anything in it has a label."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    if labels := axes.get_legend_handles_labels()[1]:
        columns = 3 if len(labels) == 3 and sum(map(len, labels)) < 40 else 2
        legend = figure.legend(
            loc="outside upper center", ncols=columns, frameon=False, fontsize=9, labelcolor=INK
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    image = BytesIO()
    figure.savefig(image, format="png", dpi=_DOTS_PER_INCH)
    return image.getvalue()
