"""Finds what is in the way of what in Graphviz's SVG. Chromium measures the text."""

import itertools
import math
import re

LEAST_BETWEEN_HEADS = 6
"""In points. An arrowhead is a little over five wide."""

_MEASURE = """svg => {
  document.body.innerHTML = svg;
  const ink = text => {
    const letters = text.getNumberOfChars(), size = +text.getAttribute("font-size");
    const first = text.getExtentOfChar(0), last = text.getExtentOfChar(letters - 1);
    const baseline = +text.getAttribute("y"), margin = size * 0.28;
    const shown = text.textContent.slice(text.textContent.length - letters);
    const before = shown.length - shown.trimStart().length;
    const after = shown.length - shown.trimEnd().length;
    return [first.x + before * margin, baseline - size * 0.75,
            last.x + last.width - after * margin, baseline + size * 0.15];
  };
  return [...document.querySelectorAll(".node, .edge")].map(group => {
    const shape = group.querySelector("path, polygon, ellipse"), box = shape.getBBox();
    const isArrow = group.classList.contains("edge");
    const head = isArrow && group.querySelector("polygon")?.getBBox();
    const texts = [...group.querySelectorAll("text")].filter(each => each.textContent.trim());
    return {
      id: group.id,
      line: isArrow ? shape.getAttribute("d") : null,
      head: head ? [head.x + head.width / 2, head.y + head.height / 2] : null,
      box: isArrow ? null : [box.x, box.y, box.x + box.width, box.y + box.height],
      texts: texts.map(text => {
        const [left, top, right, bottom] = ink(text), y = (top + bottom) / 2;
        const fits = isArrow || [left, right].every(x => shape.isPointInFill(new DOMPoint(x, y)));
        return {text: text.textContent.trim(), rect: [left, top, right, bottom], fits};
      }),
    };
  });
}"""


_MERMAID_LABELS = """() => [...document.querySelectorAll(".edgeLabel foreignObject")]
  .filter(label => label.textContent.trim())
  .map(label => label.getBoundingClientRect())
  .map(rect => [rect.left, rect.top, rect.right, rect.bottom])"""


def measured(page, svg):
    """The boxes and arrows of a picture, each with its texts."""
    return page.evaluate(_MEASURE, svg[svg.index("<svg") :])


def clutter(page, svg):
    """Every fault of a picture, in words."""
    items = measured(page, svg)
    arrows = [item for item in items if item["line"]]
    texts = [(item, text) for item in items for text in item["texts"]]
    found = [f"spills: {text['text']}" for _, text in texts if not text["fits"]]
    for (_, a), (_, b) in itertools.combinations(texts, 2):
        if _meet(a["rect"], b["rect"]):
            found.append(f"overlap: {a['text']} and {b['text']}")
    for (owner, text), item in itertools.product(texts, items):
        if item is not owner and item["box"] and _meet(text["rect"], item["box"]):
            found.append(f"covers: {text['text']} and {item['id']}")
    for arrow in arrows:
        points = [point for part in arrow["line"].split("M") for point in _points_along(part)]
        xs, ys = zip(*points, strict=True)
        for _, text in texts:
            left, top, right, bottom = rect = text["rect"]
            is_near = _meet(rect, (min(xs), min(ys), max(xs), max(ys)))
            if is_near and any(left < x < right and top < y < bottom for x, y in points):
                found.append(f"struck: {text['text']} by {arrow['id']}")
    for one, other in itertools.combinations((a for a in arrows if a["head"]), 2):
        if math.dist(one["head"], other["head"]) < LEAST_BETWEEN_HEADS:
            found.append(f"piled: {one['id']} and {other['id']}")
    return found


def entangled(page, svg):
    """The pairs of arrows whose lines cross or touch."""
    passing = {}
    for item in (item for item in measured(page, svg) if item["line"]):
        for x, y in (point for part in item["line"].split("M") for point in _points_along(part)):
            passing.setdefault((x // 3, y // 3), set()).add(item["id"])
    return {pair for ids in passing.values() for pair in itertools.combinations(sorted(ids), 2)}


def overlapping_labels(mermaid, text):
    """The pairs of arrows' labels that meet in Mermaid's picture of a text."""
    mermaid.draw(text)
    labels = mermaid.page.evaluate(_MERMAID_LABELS)
    assert labels
    return [pair for pair in itertools.combinations(labels, 2) if _meet(*pair)]


def _meet(one, other):
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def _points_along(path):
    """Points at most a few apart, on a path of cubic Bezier curves."""
    knots = [complex(float(x), float(y)) for x, y in re.findall(r"([-\d.]+),([-\d.]+)", path)]
    points = []
    for first in range(0, len(knots) - 3, 3):
        a, b, c, d = knots[first : first + 4]
        count = 1 + int((abs(b - a) + abs(c - b) + abs(d - c)) / 2)
        for t in (n / count for n in range(count + 1)):
            point = (1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d
            points.append((point.real, point.imag))
    return points
