// The round signs that say how a call ended. Each goes where it covers no text.
const BADGE_RADIUS = 8;

// `place` is the id of a box or an arrow. After a space may come a line of the arrow's label.
function addBadge(place, verdict) {
  const [, id, line] = place.match(/^(\S+) ?(.*)$/s);
  const target = byId(id);
  if (!target || target.closest("[hidden]")) return;
  const spot = line ? spotBeforeLine(target, line) : spotOn(target);
  if (!spot) return;
  const badge = add(target.closest(".graph"), "g");
  badge.classList.add("badge");
  Object.assign(badge.dataset, { verdict, of: place });
  badge.setAttribute("transform", `translate(${spot.x} ${spot.y}) scale(${line ? 0.78 : 1})`);
  add(badge, "circle").setAttribute("r", BADGE_RADIUS);
  add(badge, "text", verdict).setAttribute("y", 4);
}

// A member's line begins with a bullet, which its sign covers.
function spotBeforeLine(arrow, line) {
  const squeezed = (text) => text.replace(/\s/g, "");
  const text = all("text", arrow).find((each) => squeezed(each.textContent) === squeezed(line));
  if (!text) return null;
  const box = text.getBBox();
  const indent = text.textContent.search(/\S/);
  const { x } = text.getStartPositionOfChar(Math.min(indent, text.getNumberOfChars() - 1));
  return { x: x - 1, y: box.y + box.height / 2 };
}

// Measuring is slow, and the diagrams never change, so each element is measured once.
function remembered(measure) {
  const known = new WeakMap();
  return (element) => known.get(element) ?? known.set(element, measure(element)).get(element);
}

// A member's sign sticks out before its bullet.
function boxOfText(text) {
  const { x, y, width, height } = text.getBBox();
  const sign = text.textContent.trim().startsWith("•") ? BADGE_RADIUS : 0;
  return { x: x - sign, y, width: width + sign, height };
}

const textBoxesOf = remembered((graph) => all(":not(.badge) > text", graph).map(boxOfText));

// The spot nearest to an arrow's middle or a box's top left corner that has room, or else the roomiest.
const spotOn = remembered((target) => {
  const COUNT = 24;
  const shape = target.querySelector("path, polygon, ellipse");
  const length = shape.getTotalLength();
  const spots = Array.from({ length: COUNT - 1 }, (_, n) => shape.getPointAtLength((length * (n + 1)) / COUNT));
  const best = target.matches(".edge") ? spots[COUNT / 2 - 1] : shape.getBBox();
  const labels = textBoxesOf(target.closest(".graph"));
  const gap = (value, start, size) => Math.max(start - value, value - start - size, 0);
  const distanceTo = ({ x, y, width = 0, height = 0 }, spot) => Math.hypot(gap(spot.x, x, width), gap(spot.y, y, height));
  const room = (spot) => Math.min(...labels.map((label) => distanceTo(label, spot)));
  const corner = { x: best.x, y: best.y };
  spots.sort((one, other) => distanceTo(corner, one) - distanceTo(corner, other));
  return spots.find((spot) => room(spot) >= BADGE_RADIUS) ?? spots.sort((a, b) => room(b) - room(a))[0];
});
