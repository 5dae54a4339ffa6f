"""A scenario's figures as one SVG picture: bars for the medians, with whiskers for the spread."""

from html import escape

from .report import Chart, Section

WIDTH, LABEL_WIDTH, BAR_WIDTH = 760, 320, 330
MARGIN, ROW, BAR_HEIGHT, TEXT_RISE = 16, 24, 16, 5
OURS, OTHERS, INK = "#1f6fb2", "#a9b1ba", "#1f2328"


def draw_chart(chart: Chart, top: int) -> list[str]:
    """Its bars start at zero, and share one scale."""
    scale = BAR_WIDTH / (max(max(figure.runs) for figure in chart.figures) or 1)
    parts = [f'<text x="{MARGIN}" y="{top}" font-weight="bold">{escape(chart.title)}</text>']
    for row, figure in enumerate(chart.figures, 1):
        y = top + row * ROW
        middle = y - TEXT_RISE
        low, median, high = (
            LABEL_WIDTH + max(value * scale, 0)
            for value in (min(figure.runs), figure.median, max(figure.runs))
        )
        colour = OURS if figure.name.startswith(("Mudguard", "mgd")) else OTHERS
        parts += [
            f'<text x="{LABEL_WIDTH - 8}" y="{y}" text-anchor="end">{escape(figure.name)}</text>',
            f'<path d="M{LABEL_WIDTH} {middle}H{median:.1f}" stroke="{colour}" '
            f'stroke-width="{BAR_HEIGHT}"/>',
            f'<path d="M{low:.1f} {middle}H{high:.1f}" stroke="{INK}"/>',
            f'<text x="{high + 6:.1f}" y="{y}">{escape(figure.text)}</text>',
        ]
    return parts


def draw(section: Section) -> str:
    parts, top = [], ROW
    for chart in section.charts:
        parts += draw_chart(chart, top)
        top += (len(chart.figures) + 1) * ROW + MARGIN
    height = top - MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'font-family="sans-serif" font-size="13" fill="{INK}">',
            f"<title>{escape(section.title)}</title>",
            f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )
