// Keeps the state in the page's address: #scenario=fail.charge.timeout&step=7&view=flow
function pageAddress(stories, { views, firstView, opensAtTheEnd }) {
  // Browsers ignore or refuse a page that changes its address many times a second.
  const SHORTEST_PAUSE = 400;
  const CHANGES_AT_ONCE = 60;
  let recentChanges = 0;
  let postponed = null;

  // Whatever the address lacks or has wrong is as on a page that was opened without one.
  function read() {
    postponed = null;
    const given = new URLSearchParams(location.hash.slice(1));
    const wanted = given.get("scenario");
    const named = stories.find((story) => story.id === wanted);
    const story = named ?? stories[0];
    const last = story?.frames.length ?? 0;
    const isStale = Boolean(wanted) && !named;
    const hasStep = !isStale && /^\d+$/.test(given.get("step"));
    return {
      story,
      step: hasStep ? Math.min(Number(given.get("step")), last) : opensAtTheEnd ? last : 0,
      view: views.includes(given.get("view")) ? given.get("view") : firstView,
      notice: isStale ? "The scenario in the address is not on this page. The saga may have changed." : "",
    };
  }

  function change(method, hash) {
    postponed = null;
    recentChanges += 1;
    try {
      history[method](null, "", location.href.split("#")[0] + hash);
    } catch {
      // A page in a sandboxed frame, as in a notebook, has no address of its own.
    }
  }

  function write({ story, step, view }, { isNewEntry }) {
    const hash = `#${new URLSearchParams(story ? { scenario: story.id, step, view } : { view })}`;
    if (isNewEntry && postponed) change("replaceState", postponed);
    if (isNewEntry) change("pushState", hash);
    else if (recentChanges < CHANGES_AT_ONCE) change("replaceState", hash);
    else postponed = hash;
  }

  setInterval(() => {
    recentChanges = Math.max(0, recentChanges - 1);
    if (postponed) change("replaceState", postponed);
  }, SHORTEST_PAUSE);
  return { read, write };
}
