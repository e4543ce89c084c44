// Shows frames that the saga's own core worked out. There are no saga rules here.
// All that the reader chooses is in `state`. Only `update` changes it, and `render` shows it.
"use strict";
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  child.textContent = text;
  return child;
}

{% include "zoom.js" %}

{% include "page.address.js" %}

{% include "page.badges.js" %}

{% include "page.diagrams.js" %}

{% include "page.player.js" %}

const packed = JSON.parse(byId("stories").textContent);
const stories = packed.stories.map((story) => ({
  ...story,
  frames: story.frames.map((number) => packed.frames[number]),
}));
const address = pageAddress(stories, {
  views: all("#views input").map((input) => input.value),
  firstView: all("#views input").find((input) => input.defaultChecked).value,
  opensAtTheEnd: "real" in byId("stories").dataset,
});
const zoom = zoomable(byId("diagrams"), {
  zoomIn: byId("zoom-in"),
  zoomOut: byId("zoom-out"),
  fit: byId("fit"),
});

// `step` counts the frames of `story` that have been played. `notice` is about the address.
let state = { ...address.read(), isPlaying: false };
let nextStepTimer = null;

function render() {
  const { story, step, isPlaying } = state;
  const played = story?.frames.slice(0, step) ?? [];
  if (story) renderPlayer(stories, state);
  renderDiagrams(state.view, played, zoom);
  clearTimeout(nextStepTimer);
  if (isPlaying) nextStepTimer = setTimeout(() => goTo(step + 1, true), readingTime(played.at(-1)));
}

// Another scenario or view is a new entry in the browser's history, and another step is not.
function update(change) {
  const before = state;
  state = { ...state, isPlaying: false, notice: "", ...change };
  address.write(state, { isNewEntry: state.story !== before.story || state.view !== before.view });
  render();
}

function goTo(wanted, keepsPlaying = false) {
  const last = state.story?.frames.length ?? 0;
  update({ step: Math.max(0, Math.min(wanted, last)), isPlaying: keepsPlaying && wanted < last });
}

function playOrPause() {
  if (state.isPlaying) update({});
  else goTo(state.step === state.story?.frames.length ? 1 : state.step + 1, true);
}

function chooseSubject(number) {
  const choices = storiesOfSubject(stories, stories[number]);
  update({ story: choices.find((each) => each.how === state.story.how) ?? choices[0], step: 0 });
}

const commands = {
  ArrowRight: () => goTo(state.step + 1),
  ArrowLeft: () => goTo(state.step - 1),
  Home: () => goTo(0),
  End: () => goTo(Infinity),
  p: playOrPause,
  P: playOrPause,
};
// The keys also work while a menu has the focus, where they would otherwise change its choice.
document.onkeydown = (event) => {
  if (state.view !== "tables") zoom.onKey(event);
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey;
  if (commands[event.key] && !event.defaultPrevented && !hasModifier && event.target.id !== "tables") {
    event.preventDefault();
    commands[event.key]();
  }
};
byId("play").onclick = playOrPause;
byId("next").onclick = commands.ArrowRight;
byId("back").onclick = commands.ArrowLeft;
byId("reset").onclick = commands.Home;
byId("subject").onchange = (event) => chooseSubject(event.target.value);
byId("how").onchange = (event) => update({ story: stories[event.target.value], step: 0 });
byId("views").onchange = (event) => update({ view: event.target.value, isPlaying: state.isPlaying });
byId("messages").onclick = (event) => {
  const button = event.target.closest("button");
  if (button) goTo(Number(button.value));
};
byId("theme").onclick = () => {
  const style = document.documentElement.style;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
};
window.onhashchange = () => {
  state = { ...address.read(), isPlaying: false };
  render();
};
// A phone that is turned must keep the step in sight. One that only hides its address bar has not.
let width = innerWidth;
window.onresize = () => {
  if (width !== innerWidth) render();
  width = innerWidth;
};
render();
