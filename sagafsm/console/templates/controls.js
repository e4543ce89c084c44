// The keyboard, the clipboard and the forms. The pages work without any of this.
{
  const moveAmongRows = (step) => {
    const links = [...document.querySelectorAll("tbody th a")];
    const here = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
    links[here < 0 ? 0 : here + step]?.focus();
  };
  const KEYS = {
    "/": () => document.getElementById("search").focus(),
    j: () => moveAmongRows(1),
    k: () => moveAmongRows(-1),
  };

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (event.target.matches("input, select, textarea")) {
      if (event.key === "Escape") event.target.blur();
    } else if (Object.hasOwn(KEYS, event.key)) {
      KEYS[event.key]();
      event.preventDefault();
    }
  });

  document.addEventListener("click", async ({ target: button }) => {
    if (!button.matches(".copy")) return;
    const command = button.previousElementSibling;
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // A page that came over plain HTTP has no clipboard.
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });

  // The console acts once however often a form is sent. This only spares the second request.
  document.addEventListener("submit", ({ target: form }) => {
    if (form.method === "post") form.querySelector("button").disabled = true;
  });

  // A form that came back with a mistake answers a POST. Without this, Back would lead to the
  // browser's own error page, which offers to send that POST again.
  document.addEventListener("DOMContentLoaded", () => {
    if (document.getElementById("mistake")) history.replaceState(null, "", location.href);
  });

  // After Back, a browser brings back what was last typed, and not the filter of the list shown.
  addEventListener("pageshow", (event) => {
    if (!event.persisted) return;
    for (const form of document.forms) {
      if (form.method === "post") form.querySelector("button").disabled = false;
      else form.reset();
    }
  });
}
