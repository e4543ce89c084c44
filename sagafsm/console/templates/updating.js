// Reads the page again and again, and says how current it is.
//
// "Live" is worked out from the age of what is shown, and from nothing else. So no kind of trouble
// can leave it standing: not a request that hangs, a paused page, or a machine that slept.
document.addEventListener("DOMContentLoaded", () => {
  const REFRESH_MS = 2000;
  const SLOWEST_REFRESH_MS = 30000; // A hidden tab needs only the count in its title.
  const LIVE_MS = 5000;
  const SLOW_ANSWER_MS = 2500;
  const PATIENCE_MS = 20000;
  const FORBIDDEN = "Access was refused: you may need to log in, or to open the console's new address.";

  const button = document.getElementById("pause");
  const bar = document.getElementById("stale");
  if (!button) return; // A form must not change under the person who confirms it.

  let readAt = Date.now(); // When what is shown was asked for.
  let askedAt = null; // When the request that is under way began.
  let trouble = "";
  let paused = false;
  let timer;

  async function fetchPage() {
    const options = { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) };
    const noAnswer = () => {
      throw new Error("The console does not answer.");
    };
    const response = await fetch(location.href, options).catch(noAnswer);
    if (response.status === 403) throw new Error(FORBIDDEN);
    const page = new DOMParser().parseFromString(await response.text().catch(noAnswer), "text/html");
    if (!REGIONS.every((id) => page.getElementById(id))) {
      throw new Error("Something else answered for the console. Reload: you may need to log in.");
    }
    // While the store is down, what was last seen is worth more than an error page.
    if (response.status >= 500) throw new Error(page.getElementById("message").textContent);
    return page;
  }

  async function refresh() {
    if (!paused && askedAt === null) {
      clearTimeout(timer);
      askedAt = Date.now();
      showState();
      try {
        const page = await fetchPage();
        if (!paused) {
          patchPage(page);
          readAt = askedAt;
        }
        trouble = "";
      } catch (error) {
        trouble = error.message;
      }
      // A store that is slow to answer is asked less often.
      const rest = Math.max(REFRESH_MS, Math.min(4 * (Date.now() - askedAt), SLOWEST_REFRESH_MS));
      timer = setTimeout(refresh, document.hidden ? SLOWEST_REFRESH_MS : trouble ? REFRESH_MS : rest);
      askedAt = null;
    }
    showState();
  }

  // The button's word, and the reason that goes in the bar.
  function state() {
    const now = Date.now();
    if (paused) return ["Paused", trouble || "The updates are paused."];
    if (trouble) return ["Stale", trouble];
    if (Math.abs(now - readAt) <= LIVE_MS) return ["Live", ""];
    if (askedAt !== null && now - askedAt <= SLOW_ANSWER_MS) return ["Reading", ""];
    return ["Stale", "The console is slow to answer."];
  }

  function showState() {
    const [word, why] = state();
    const text = why && `Not updated since ${new Date(readAt).toISOString().slice(11, 19)} UTC. ${why}`;
    if (button.dataset.state !== word) button.textContent = button.dataset.state = bar.dataset.state = word;
    if (bar.textContent !== text) bar.textContent = text;
  }

  button.addEventListener("click", () => {
    paused = !paused;
    refresh();
  });
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  addEventListener("pageshow", (event) => event.persisted && refresh());
  setInterval(() => document.hidden || showState(), 500);
  timer = setTimeout(refresh, REFRESH_MS);
  showState();
});
