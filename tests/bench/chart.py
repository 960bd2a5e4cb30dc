"""Draws a backlog's results as an SVG: for each contestant, a bar in each of two panels."""

from html import escape

from processes import NoFigure

PANELS = [("Changes per CPU-second", "per_cpu_second"), ("Peak memory, MiB", "peak_mib")]
LABELS_WIDTH, PANEL_WIDTH, LONGEST_BAR = 300, 270, 195
MARGIN, ROWS_TOP, ROW_HEIGHT, BAR_HEIGHT = 16, 66, 26, 16
OURS, OTHERS, INK = "#1f6feb", "#afb8c1", "#1f2328"


def _text(x, y, words, attributes=""):
    return f'<text x="{x:.0f}" y="{y}"{attributes}>{escape(words.replace("`", ""))}</text>'


def _baseline(row):
    return ROWS_TOP + row * ROW_HEIGHT + BAR_HEIGHT - 4


def _panel(left, heading, values):
    yield _text(left, ROWS_TOP - 10, heading, ' font-weight="600"')
    for row, (name, value) in enumerate(values.items()):
        length = max(value / max(values.values()) * LONGEST_BAR, 1)
        yield (
            f'<rect x="{left}" y="{ROWS_TOP + row * ROW_HEIGHT}" width="{length:.1f}" '
            f'height="{BAR_HEIGHT}" fill="{OURS if name.startswith("spanline") else OTHERS}"/>'
        )
        yield _text(left + length + 6, _baseline(row), f"{value:,.0f}")


def draw(title, results):
    drawn = {name: each for name, each in results.items() if not isinstance(each, NoFigure)}
    width = LABELS_WIDTH + PANEL_WIDTH * len(PANELS)
    height = ROWS_TOP + ROW_HEIGHT * len(drawn) + MARGIN // 2
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="13" fill="{INK}">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        _text(MARGIN, MARGIN + 10, title, ' font-size="15" font-weight="600"'),
        *(_text(MARGIN, _baseline(row), name) for row, name in enumerate(drawn)),
    ]
    for number, (heading, figure) in enumerate(PANELS):
        values = {name: float(getattr(figures, figure)) for name, figures in drawn.items()}
        shapes += _panel(LABELS_WIDTH + number * PANEL_WIDTH, heading, values)
    return "\n".join([*shapes, "</svg>\n"])
