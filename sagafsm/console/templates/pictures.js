// Gives each picture zoom and pan, and asks again for one that failed to load.
{
  const zooms = new WeakMap();

  const attend = () => {
    for (const frame of document.querySelectorAll(".picture")) {
      if (!zooms.has(frame)) {
        const buttons = frame.closest("section").querySelectorAll("[data-zoom]");
        const byJob = Object.fromEntries([...buttons].map((each) => [each.dataset.zoom, each]));
        zooms.set(frame, zoomable(frame, byJob));
      }
      const image = frame.querySelector("img");
      if (image.complete && !image.naturalWidth) image.src = image.getAttribute("src");
    }
  };

  document.addEventListener("DOMContentLoaded", attend);
  document.addEventListener("patched", attend);
}
