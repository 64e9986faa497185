// Whether this device can run the task, and what is recorded about it.

import { shrinkToFit } from "./room.js";
import { nextClick, show } from "./screens.js";

/**
 * Turns phones away, and waits until the window has room for the largest item.
 * @param {import("./stimulus.js").Trial[]} largest
 * @returns {Promise<"incompatible_device" | "small_screen" | null>} why they can't take part
 */
export async function checkDevice(largest) {
  if (isTouchOnly()) return "incompatible_device";
  if (shrinkToFit(largest)) return null;
  const screen = await show("enlarge");
  return new Promise((resolve) => {
    nextClick(screen).then(() => resolve("small_screen"));
    addEventListener("resize", function retry() {
      if (!shrinkToFit(largest)) return;
      removeEventListener("resize", retry);
      resolve(null);
    });
  });
}

/** @returns {object} what bears on the timing, and no more: too little to tell people apart */
export function describeDevice() {
  const browser = ["Firefox", "Edg", "Chrome", "Version"]
    .map((name) => navigator.userAgent.match(`(${name})/(\\d{1,4})`))
    .find(Boolean);
  const name = { Edg: "Edge", Version: "Safari" }[browser?.[1]] ?? browser?.[1];
  return {
    browser: browser ? `${name} ${browser[2]}` : "other",
    timer_step_ms: timerStep(),
    webdriver: navigator.webdriver === true,
  };
}

function isTouchOnly() {
  const has = (query) => matchMedia(query).matches;
  const phone = /Mobi/.test(navigator.userAgent);
  return phone || (has("(pointer: coarse)") && !has("(any-pointer: fine)"));
}

/** The smallest tick of the clock, or null if it stood still throughout. */
function timerStep() {
  const steps = [];
  let last = performance.now();
  for (let reads = 0; reads < 1e6 && steps.length < 10; reads++) {
    const now = performance.now();
    if (now > last) steps.push(now - last);
    last = now;
  }
  return steps.length ? Number(Math.min(...steps).toFixed(4)) : null;
}
