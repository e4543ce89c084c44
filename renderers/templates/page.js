// Shows frames that the saga's own core worked out. There are no saga rules here.
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const stories = JSON.parse(byId("stories").textContent);
const PAUSE = 750;
let frames = [];
let shown = 0;
let timer = null;

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  child.textContent = text;
  return child;
}

function listSubjects() {
  let group = null;
  stories.forEach((story, number) => {
    const previous = stories[number - 1];
    if (story.group !== previous?.group) {
      group = add(byId("subject"), "optgroup");
      group.label = story.group;
    }
    if (story.group !== previous?.group || story.subject !== previous.subject) {
      add(group, "option", story.subject).value = number;
    }
  });
}

function listHows() {
  const first = stories[byId("subject").value];
  const select = byId("how");
  const wanted = select.selectedOptions[0]?.textContent;
  select.replaceChildren();
  stories.forEach((story, number) => {
    if (story.group === first.group && story.subject === first.subject) {
      select.add(new Option(story.how || "–", number, false, story.how === wanted));
    }
  });
  select.disabled = !first.how;
  listMessages();
}

function listMessages() {
  frames = stories[byId("how").value].frames;
  byId("messages").replaceChildren();
  frames.forEach((frame, number) => {
    const item = add(byId("messages"), "li");
    item.classList.add(frame.kind, frame.unwinding ? "unwinding" : "forward");
    const button = add(item, "button");
    add(button, "b", frame.text + (frame.times > 1 ? ` (×${frame.times})` : ""));
    add(button, "small", frame.kind === "note" ? "" : `${frame.from} → ${frame.to}`);
    button.tabIndex = -1;
    button.onclick = () => jump(number + 1);
  });
  jump(0);
}

function addBadge(target, verdict) {
  const box = (target.matches(".edge") && target.querySelector("text") || target).getBBox();
  const badge = add(target.parentNode, "g");
  badge.classList.add("badge");
  badge.dataset.verdict = verdict;
  const x = box.x + (target.matches(".edge") ? box.width + 6 : target.matches(".pivot") ? 20 : 4);
  badge.setAttribute("transform", `translate(${x} ${box.y + 5})`);
  add(badge, "circle").setAttribute("r", 10);
  add(badge, "text", verdict).setAttribute("y", 4);
}

function show(count) {
  shown = Math.max(0, Math.min(count, frames.length));
  const past = frames.slice(0, shown);
  const frame = past.at(-1);
  all(".badge").forEach((badge) => badge.remove());
  all(".visited, .here").forEach((each) => each.classList.remove("visited", "here"));
  byId("diagrams").classList.toggle("playing", shown > 0);
  past.flatMap((each) => each.visited).forEach((id) => byId(id).classList.add("visited"));
  const verdicts = Object.assign({}, ...past.map((each) => each.verdicts));
  Object.entries(verdicts).forEach(([id, verdict]) => verdict && addBadge(byId(id), verdict));
  frame?.here.forEach((id) => byId(id).classList.add("here"));
  all("#messages li").forEach((item, number) => {
    item.classList.toggle("later", shown > 0 && number >= shown);
    item.ariaCurrent = number === shown - 1 ? "step" : null;
  });
  byId("status").textContent = byId("status").dataset.status = frame?.status ?? "";
  byId("spoken").textContent = frame ? `${shown} of ${frames.length}: ${frame.text}` : "";
  byId("back").ariaDisabled = byId("reset").ariaDisabled = shown === 0;
  byId("next").ariaDisabled = shown === frames.length;
  const here = frame?.here.map(byId).find((each) => !each.closest("[hidden]"));
  const current = document.querySelector("#messages [aria-current]");
  [here, current].forEach((each) => each?.scrollIntoView({ block: "nearest" }));
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function jump(count) {
  pause();
  show(count);
}

function playOrPause() {
  if (timer) return pause();
  const advance = () => (shown + 1 < frames.length ? show(shown + 1) : jump(frames.length));
  if (shown === frames.length) show(0);
  byId("play").textContent = "Pause";
  timer = setInterval(advance, PAUSE);
  advance();
}

const keys = {
  ArrowRight: () => jump(shown + 1),
  ArrowLeft: () => jump(shown - 1),
  Home: () => jump(0),
  End: () => jump(frames.length),
  p: playOrPause,
  P: playOrPause,
};
document.onkeydown = (event) => {
  const isTaken = event.target.matches("select, input") || event.altKey || event.ctrlKey || event.metaKey;
  if (keys[event.key] && !isTaken) {
    event.preventDefault();
    keys[event.key]();
  }
};
byId("play").onclick = playOrPause;
byId("next").onclick = keys.ArrowRight;
byId("back").onclick = keys.ArrowLeft;
byId("reset").onclick = keys.Home;
byId("subject").onchange = listHows;
byId("how").onchange = listMessages;
byId("views").onchange = (event) => {
  all("figure").forEach((figure) => (figure.hidden = figure.dataset.view !== event.target.value));
  show(shown);
};
byId("theme").onclick = () => {
  const style = document.documentElement.style;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
};
if (stories.length) {
  listSubjects();
  listHows();
  if ("real" in byId("stories").dataset) show(frames.length);
}
