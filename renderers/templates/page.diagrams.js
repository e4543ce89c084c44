// Shows the chosen view, with the marks of the frames that have been played.
function renderDiagrams(view, played, zoom) {
  all("#views input").forEach((input) => (input.checked = input.value === view));
  byId("tables").hidden = view !== "tables";
  byId("diagrams").hidden = byId("zoom").hidden = view === "tables";
  all(".badge").forEach((badge) => badge.remove());
  all(".visited, .here").forEach((each) => each.classList.remove("visited", "here"));
  byId("diagrams").classList.toggle("playing", played.length > 0);
  const figures = all("figure");
  figures.forEach((figure) => (figure.hidden = figure.dataset.view !== view));
  zoom.refresh();

  const shownFrames = framesOfShownInstances(played);
  for (const figure of figures.filter((each) => !each.hidden)) {
    const frames = shownFrames.get(figure.dataset.saga) ?? [];
    const startedBy = frames[0]?.started_by;
    figure.querySelector("figcaption span").textContent = startedBy ? `, run by ${startedBy}` : "";
    squeezeLabels(figure);
    markFigure(figure, frames);
  }
  played.at(-1)?.here.forEach((id) => byId(id).classList.add("here"));
  keepInSight(played.at(-1), zoom);
}

// A group can be larger than the screen, so the member that acts is revealed after it.
function keepInSight(frame, zoom) {
  const isShown = (element) => element && !element.closest("[hidden]");
  const [start, first] = all("figure:not([hidden]) .node");
  const wanted = frame ? [frame.here.map(byId).find(isShown), byId(frame.cell)] : [first, start];
  wanted.filter(isShown).forEach(zoom.reveal);
}

// A sub-saga can run many times, and has one figure. That shows the run which has last acted.
function framesOfShownInstances(played) {
  const ofInstance = new Map();
  const ofFigure = new Map();
  for (const frame of played) {
    if (!ofInstance.has(frame.instance)) ofInstance.set(frame.instance, []);
    ofInstance.get(frame.instance).push(frame);
    ofFigure.set(frame.figure, ofInstance.get(frame.instance));
    ofFigure.delete(frame.starts);
  }
  return ofFigure;
}

function markFigure(figure, frames) {
  const latest = (field) => Object.assign({}, ...frames.map((frame) => frame[field]));
  frames.flatMap((frame) => frame.visited).forEach((id) => byId(id).classList.add("visited"));
  const signs = { ...latest("verdicts"), ...latest("lines") };
  Object.entries(signs).forEach(([place, sign]) => sign && addBadge(place, sign));
  // Graphviz gives each member of a group a cell, whose last line is left for its outcome.
  const outcomes = latest("cells");
  for (const cell of all('g[id^="a_"]', figure)) {
    const outcome = outcomes[cell.id] ?? "";
    const line = all("text", cell).at(-1);
    line.classList.add("outcome");
    line.textContent = outcome;
    line.dataset.verdict = outcome.charAt(0);
    cell.classList.toggle("skipped", outcome.startsWith("–"));
  }
}

// Boxes are sized for the fonts of the machine that made the page, and the reader's may be wider.
function squeezeLabels(figure) {
  if ("isSqueezed" in figure.dataset) return;
  figure.dataset.isSqueezed = "";
  const measured = all(".node text", figure).map((text) => ({
    text,
    box: text.closest("g").querySelector("path, polygon, ellipse").getBBox(),
    length: text.getComputedTextLength(),
  }));
  for (const { text, box, length } of measured) {
    if (length > box.width - 6) {
      text.setAttribute("textLength", box.width - 6);
      text.setAttribute("lengthAdjust", "spacingAndGlyphs");
    }
  }
}
