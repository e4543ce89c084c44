// Shows the menus, the buttons, the sentence for the current turn, and the list of messages.
let listedStory = null;

function renderPlayer(stories, { story, step, isPlaying, notice }) {
  if (!listedStory) listSubjects(stories);
  if (listedStory !== story) {
    listHows(stories, story);
    listMessages(story);
    listedStory = story;
  }
  byId("subject").value = stories.indexOf(storiesOfSubject(stories, story)[0]);
  byId("how").value = stories.indexOf(story);
  byId("notice").textContent = notice;
  byId("notice").hidden = !notice;
  byId("play").textContent = isPlaying ? "Pause" : "Play";
  byId("back").ariaDisabled = byId("reset").ariaDisabled = step === 0;
  byId("next").ariaDisabled = step === story.frames.length;
  showTurn(story, step);
  showPlaceInMessages(step);
}

function storiesOfSubject(stories, { group, subject }) {
  return stories.filter((story) => story.group === group && story.subject === subject);
}

function listSubjects(stories) {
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

function listHows(stories, story) {
  const option = (each) => new Option(each.how || "–", stories.indexOf(each));
  byId("how").replaceChildren(...storiesOfSubject(stories, story).map(option));
  byId("how").disabled = !story.how;
}

function listMessages(story) {
  byId("messages").replaceChildren();
  story.frames.forEach((frame, number) => {
    const item = add(byId("messages"), "li");
    item.classList.add(frame.kind, frame.unwinding ? "unwinding" : "forward");
    const button = Object.assign(add(item, "button"), { value: number + 1, tabIndex: -1 });
    add(button, "b", frame.text + (frame.times > 1 ? ` (×${frame.times})` : ""));
    const owner = frame.started_by ? frame.from : "";
    add(button, "small", frame.kind === "note" ? owner : `${frame.from} → ${frame.to}`);
  });
}

function showTurn(story, step) {
  const frame = story.frames[step - 1];
  const count = story.frames.length;
  const repeats = frame?.times > 1 ? `, ${frame.times} times over` : "";
  const invitation = count ? " Press Next or Play to follow it turn by turn." : "";
  byId("count").textContent = frame ? `${step} of ${count}${repeats}` : `${count} turns`;
  byId("status").textContent = byId("status").dataset.status = frame?.status ?? "";
  byId("explanation").replaceChildren();
  // Every second piece of a sentence is a name.
  (frame?.says ?? [story.summary + invitation]).forEach((piece, number) => {
    add(byId("explanation"), number % 2 ? "b" : "span", piece);
  });
}

// Only the list is scrolled. To scroll the page would take the diagram out of sight on a phone.
function showPlaceInMessages(step) {
  const list = byId("messages");
  [...list.children].forEach((item, number) => {
    item.classList.toggle("later", step > 0 && number >= step);
    item.ariaCurrent = number === step - 1 ? "step" : null;
  });
  const current = list.children[step - 1];
  list.scrollTop = current ? current.offsetTop + (current.offsetHeight - list.clientHeight) / 2 : 0;
}

// In milliseconds: how long Play stays on a frame.
function readingTime(frame) {
  return 600 + 25 * frame.says.join("").length;
}
