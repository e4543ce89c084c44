"""Measures each text of the diagrams on a page against the pixels that are really behind it."""

import base64
from typing import NamedTuple

# MkDocs Material draws in a closed shadow root. An open one keeps styles apart in the same way.
OPEN_SHADOW_ROOTS = """{
  const attach = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    return attach.call(this, { ...options, mode: "open" });
  };
}"""
DIAGRAMS = """[...document.querySelectorAll(".mermaid, .picture")].flatMap(
  holder => [...(holder.shadowRoot ?? holder).children].filter(each => each.localName == "svg"))"""

# Notes each text's colour and place, and then hides the text.
_LIFT_TEXTS = f"""() => {{
  const texts = [];
  for (const svg of {DIAGRAMS}) {{
    const walker = document.createTreeWalker(svg, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {{
      const node = walker.currentNode, parent = node.parentElement, range = new Range();
      range.selectNode(node);
      const {{ x, y, width, height }} = range.getBoundingClientRect();
      if (!node.data.trim() || !width) continue;
      const style = getComputedStyle(parent), isSvg = parent instanceof SVGElement;
      let opacity = isSvg ? style.fillOpacity : 1;
      for (let each = parent; each; each = each.parentElement) {{
        opacity *= getComputedStyle(each).opacity;
      }}
      const box = [x + scrollX, y + scrollY, width, height].map(Math.ceil);
      texts.push({{ text: node.data, colour: isSvg ? style.fill : style.color, opacity, box }});
    }}
    svg.insertAdjacentHTML("beforeend", `<style class="lifted">
      svg text {{ visibility: hidden }} svg foreignObject * {{ -webkit-text-fill-color: #0000 }}
    </style>`);
  }}
  return texts;
}}"""
_PUT_TEXTS_BACK = f"{DIAGRAMS}.forEach(svg => svg.querySelector('.lifted').remove())"

# The background is the commonest colour in the text's box, so a line through it does not count.
_COLOURS = """async ([texts, screenshot]) => {
  const bytes = Uint8Array.from(atob(screenshot), each => each.charCodeAt(0));
  const image = await createImageBitmap(new Blob([bytes]));
  const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d", {
    willReadFrequently: true,
  });
  canvas.drawImage(image, 0, 0);
  return texts.map(({ text, colour, opacity, box }) => {
    const pixels = new Uint32Array(canvas.getImageData(...box).data.buffer), counts = new Map();
    pixels.forEach(each => counts.set(each, (counts.get(each) ?? 0) + 1));
    const [commonest] = [...counts].reduce((one, other) => (other[1] > one[1] ? other : one));
    const behind = [...new Uint8Array(Uint32Array.of(commonest).buffer, 0, 3)];
    for (const [fillStyle, globalAlpha] of [[`rgb(${behind})`, 1], [colour, opacity]]) {
      Object.assign(canvas, { fillStyle, globalAlpha }).fillRect(0, 0, 1, 1);
    }
    return [text, [...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)], behind];
  });
}"""


def luminance(colour):
    """By WCAG 2, of red, green and blue from 0 to 255."""
    parts = (each / 255 for each in colour)
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(one, other):
    """WCAG's ratio, from 1 to 21. It asks for 4.5 for text, and for 3 for lines."""
    darker, lighter = sorted(map(luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


class Text(NamedTuple):
    text: str
    colour: list[int]
    behind: list[int]

    @property
    def contrast(self):
        return contrast(self.colour, self.behind)


def texts_on(page):
    """Every text of the page's diagrams, which lie in elements of class `mermaid` or `picture`."""
    texts = page.evaluate(_LIFT_TEXTS)
    screenshot = base64.b64encode(page.screenshot(full_page=True, animations="disabled")).decode()
    page.evaluate(_PUT_TEXTS_BACK)
    return [Text(*each) for each in page.evaluate(_COLOURS, [texts, screenshot])]
