// Gives each picture zoom and pan, and asks again for one that failed to load.
{
  const SMALLEST_WHOLE = 0.65; // A picture that fits at this scale begins whole, and not cut off.
  const attended = new WeakSet();

  const makeZoomable = (frame) => {
    const buttons = frame.closest("section").querySelectorAll("[data-zoom]");
    const byJob = Object.fromEntries([...buttons].map((each) => [each.dataset.zoom, each]));
    zoomable(frame, byJob);
    const image = frame.querySelector("img");
    const fitIfLegible = () => {
      const scale = Math.min(frame.clientWidth / image.naturalWidth, frame.clientHeight / image.naturalHeight);
      if (frame.scrollWidth > frame.clientWidth && scale >= SMALLEST_WHOLE) byJob.fit.click();
      frame.style.minHeight = `${frame.offsetHeight}px`; // "Fit" needs its room back after a zoom out.
    };
    if (image.naturalWidth) fitIfLegible();
    else image.addEventListener("load", fitIfLegible, { once: true });
  };

  const attend = () => {
    for (const frame of document.querySelectorAll(".picture")) {
      if (!attended.has(frame)) makeZoomable(frame);
      attended.add(frame);
      const image = frame.querySelector("img");
      if (image.complete && !image.naturalWidth) image.src = image.getAttribute("src");
    }
  };

  document.addEventListener("DOMContentLoaded", attend);
  document.addEventListener("patched", attend);
}
