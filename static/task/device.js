// Whether this device can run the task, and what is recorded about it.

import { byId, nextClick, show } from "./screens.js";
import { makeRoom } from "./stimulus.js";

const NARROWEST_PX = 640;

/**
 * Turns phones away, and waits until the window has room for the largest item.
 * @param {import("./stimulus.js").Trial[]} largest
 * @returns {Promise<boolean>}
 */
export async function checkDevice(largest) {
  if (isTouchOnly()) return false;
  if (fits(largest)) return true;
  const screen = await show("enlarge");
  return new Promise((resolve) => {
    nextClick(screen).then(() => resolve(false));
    addEventListener("resize", function retry() {
      if (!fits(largest)) return;
      removeEventListener("resize", retry);
      resolve(true);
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

function fits(trials) {
  const { paddingTop, paddingBottom } = getComputedStyle(byId("ruler"));
  const needed = makeRoom(trials) + parseFloat(paddingTop) + parseFloat(paddingBottom);
  return innerWidth >= NARROWEST_PX && innerHeight >= needed;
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
