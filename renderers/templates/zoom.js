// Zoom and pan for diagrams. It needs no style sheet and nothing else of the page.
//
//   const zoom = zoomable(frame, { zoomIn, zoomOut, fit });
//
// `frame` is an element of limited size that holds <svg> or <img> elements, and the others are
// optional buttons. Zooming sets the pictures' widths, and panning is the frame's own scrolling, so
// the wheel, one finger and the scroll bars work as they do anywhere else.
//
//   zoom.refresh()        Call it after pictures were replaced, shown or hidden.
//   zoom.reveal(element)  Scrolls the frame, and not the page, until the element is in sight.
function zoomable(frame, buttons = {}) {
  // A scale of 1 is a picture's own size. At READABLE, a diagram's smallest text is 11 px high.
  const [SMALLEST, READABLE, LARGEST] = [0.02, 0.84, 4];
  const ZOOM_STEP = 1.25;
  const PAN_STEP = 80;
  const MARGIN = 28;
  const ownSizes = new WeakMap();
  let chosenScale = null; // Until the reader zooms, the scale follows the size of the frame.
  let scale = 1;
  let revealed = null;

  const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
  const pictures = () =>
    [...frame.querySelectorAll("svg, img")].filter((each) => each.getClientRects().length && ownSize(each));

  function ownSize(picture) {
    const width = picture.naturalWidth ?? picture.width.baseVal.value;
    const height = picture.naturalHeight ?? picture.height.baseVal.value;
    if (width && !ownSizes.has(picture)) ownSizes.set(picture, { width, height });
    return ownSizes.get(picture);
  }

  // The scale at which each picture's "width" or "height" fits into the frame.
  function scaleToFit(side) {
    const room = (side === "width" ? frame.clientWidth : frame.clientHeight) - MARGIN;
    return Math.min(1, ...pictures().map((each) => room / ownSize(each)[side]));
  }

  const scaleOfWhole = () => Math.min(scaleToFit("width"), scaleToFit("height"));

  function refresh() {
    const whole = scaleOfWhole();
    scale = chosenScale ?? (whole >= READABLE ? whole : Math.max(READABLE, scaleToFit("width")));
    for (const picture of pictures()) {
      const width = `${ownSize(picture).width * scale}px`;
      Object.assign(picture.style, { width, height: "auto", maxWidth: "none" });
    }
  }

  function middleOf(element) {
    const box = element.getBoundingClientRect();
    return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
  }

  function pictureAt(point) {
    const shown = pictures();
    return shown.find((each) => each.getBoundingClientRect().bottom > point.y) ?? shown.at(-1);
  }

  // Buttons and keys zoom round what was last revealed, unless the reader has panned away from it.
  function pointOfInterest() {
    const { left, right, top, bottom } = frame.getBoundingClientRect();
    const point = revealed && middleOf(revealed);
    const isInSight = point && point.x > left && point.x < right && point.y > top && point.y < bottom;
    return isInSight ? point : middleOf(frame);
  }

  // Zooms so that what was under the point `from` ends up under `to`.
  function zoomTo(wanted, from = pointOfInterest(), to = from) {
    const picture = pictureAt(from);
    if (!picture) return;
    const before = picture.getBoundingClientRect();
    chosenScale = clamp(wanted, SMALLEST, LARGEST);
    refresh();
    const after = picture.getBoundingClientRect();
    const growth = after.width / before.width;
    frame.scrollBy(
      after.x + (from.x - before.x) * growth - to.x,
      after.y + (from.y - before.y) * growth - to.y,
    );
  }

  function reveal(element) {
    revealed = element;
    const box = element.getBoundingClientRect();
    const { x, y } = frame.getBoundingClientRect();
    // How far to scroll along one axis: not at all if it is in sight, or else to the middle.
    const distance = (start, length, room) => {
      const margin = clamp((room - length) / 2, 0, MARGIN);
      if (start >= margin && start + length <= room - margin) return 0;
      return start - (room - length) / 2;
    };
    frame.scrollBy(
      distance(box.x - x, box.width, frame.clientWidth),
      distance(box.y - y, box.height, frame.clientHeight),
    );
  }

  const actions = {
    zoomIn: () => zoomTo(scale * ZOOM_STEP),
    zoomOut: () => zoomTo(scale / ZOOM_STEP),
    fit() {
      const picture = pictureAt(pointOfInterest());
      zoomTo(scaleOfWhole());
      if (picture) reveal(picture);
    },
  };
  const KEYS = { "+": actions.zoomIn, "=": actions.zoomIn, "-": actions.zoomOut, 0: actions.fit };
  const PANS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

  // Handles +, - and 0, and pans on Shift with an arrow. A page may pass on keys from elsewhere.
  function onKey(event) {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    const pan = event.shiftKey && PANS[event.key];
    if (pan) frame.scrollBy(pan[0] * PAN_STEP, pan[1] * PAN_STEP);
    else if (KEYS[event.key]) KEYS[event.key]();
    else return;
    event.preventDefault();
  }

  // A pinch on a touch pad arrives as the wheel with Ctrl, too.
  function onWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const turn = clamp(event.deltaY, -25, 25);
    zoomTo(scale * Math.exp(-turn / 100), { x: event.clientX, y: event.clientY });
  }

  function onPointerDown(event) {
    const isOnPicture = event.target.closest("svg, img") && !event.target.closest("a");
    if (event.pointerType !== "mouse" || event.button !== 0 || !isOnPicture) return;
    event.preventDefault(); // Dragging would select the labels.
    frame.focus({ preventScroll: true });
    frame.setPointerCapture(event.pointerId);
    let last = event;
    frame.onpointermove = (next) => {
      frame.scrollBy(last.clientX - next.clientX, last.clientY - next.clientY);
      last = next;
    };
    frame.onlostpointercapture = () => (frame.onpointermove = null);
  }

  let pinch = null;
  function onTouch(event) {
    const [one, other] = event.touches;
    const before = pinch;
    pinch = other && {
      x: (one.clientX + other.clientX) / 2,
      y: (one.clientY + other.clientY) / 2,
      spread: Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1,
    };
    if (!pinch || !before || event.type !== "touchmove") return;
    if (event.cancelable) event.preventDefault();
    zoomTo((scale * pinch.spread) / before.spread, before, pinch);
  }

  Object.assign(frame.style, { overflow: "auto", touchAction: "pan-x pan-y", cursor: "grab" });
  frame.tabIndex = 0;
  frame.addEventListener("keydown", onKey);
  frame.addEventListener("wheel", onWheel, { passive: false });
  frame.addEventListener("pointerdown", onPointerDown);
  frame.addEventListener("load", refresh, { capture: true }); // An <img> has no size until then.
  for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
    frame.addEventListener(type, onTouch, { passive: false });
  }
  for (const [name, button] of Object.entries(buttons)) button.addEventListener("click", actions[name]);
  new ResizeObserver(() => requestAnimationFrame(refresh)).observe(frame);
  refresh();
  return { refresh, reveal, onKey };
}
