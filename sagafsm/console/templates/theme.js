// Light or dark. This runs before the first paint, so that a dark page never flashes white.
{
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");

  // A browser may refuse its storage. The choice then lasts as long as the page.
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return undefined;
    }
  };
  let chosen = withStorage((storage) => storage.sagafsmTheme);

  const show = () => {
    root.dataset.theme = chosen ?? (prefersDark.matches ? "dark" : "light");
    document.getElementById("theme")?.setAttribute("aria-pressed", root.dataset.theme === "dark");
  };

  const choose = () => {
    const dark = root.dataset.theme !== "dark";
    chosen = dark === prefersDark.matches ? undefined : dark ? "dark" : "light";
    withStorage((storage) => (chosen ? (storage.sagafsmTheme = chosen) : delete storage.sagafsmTheme));
    show();
  };

  show();
  prefersDark.addEventListener("change", show);
  document.addEventListener("DOMContentLoaded", () => {
    show();
    document.getElementById("theme").addEventListener("click", choose);
  });
}
