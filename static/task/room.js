// Whether the window has room for the items, and at what size of text.

import { byId, hasEnded } from "./screens.js";
import { makeRoom } from "./stimulus.js";

/** @typedef {import("./stimulus.js").Trial} Trial */

const NARROWEST_PX = 640;
const SCALES = [1, 0.95, 0.9, 0.85, 0.8, 0.75]; // at the last, an item's text is 16 px high

/**
 * Sets the largest size of text at which these trials fit, or else the smallest size.
 * @param {Trial[]} trials
 * @returns {boolean} whether they fit
 */
export function shrinkToFit(trials) {
  return SCALES.some((scale) => {
    document.documentElement.style.setProperty("--scale", scale);
    return fits(trials);
  });
}

/**
 * Covers the task with a dialog for as long as the window is too small. Like any dialog, it stops
 * the keys and marks the trial as interrupted. The text keeps its size throughout a block.
 * @param {Trial[]} trials
 * @returns {() => void} stops watching
 */
export function watchWindow(trials) {
  const dialog = byId("too-small");
  const update = () => {
    if (fits(trials)) dialog.close();
    else if (!dialog.open && !hasEnded()) dialog.showModal();
  };
  const watching = new AbortController();
  addEventListener("resize", update, { signal: watching.signal });
  dialog.addEventListener("close", update, { signal: watching.signal }); // Escape closes any dialog
  update();
  return () => {
    watching.abort();
    dialog.close();
  };
}

function fits(trials) {
  const { paddingTop, paddingBottom } = getComputedStyle(byId("ruler"));
  const { height, overflows } = makeRoom(trials);
  const needed = height + parseFloat(paddingTop) + parseFloat(paddingBottom);
  return !overflows && innerWidth >= NARROWEST_PX && innerHeight >= needed;
}
