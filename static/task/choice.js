// Two to nine options, each with its key. Two stand side by side, and more in rows.

import { nextPress, placeOf } from "./keys.js";
import { byId, copyOf, show } from "./screens.js";

/** @typedef {import("./formats.js").Format} Format */

/** @type {Format["draw"]} */
export function draw({ options }, stimulus) {
  const list = copyOf("options-template");
  list.dataset.part = `options-${options.length}`;
  list.classList.toggle("rows", options.length > 2);
  list.replaceChildren(...[...list.children].slice(0, options.length));
  const texts = list.querySelectorAll(".text");
  options.forEach((option, place) => (texts[place].textContent = option));
  texts[0].setAttribute("elementtiming", "stimulus");
  stimulus.append(list);
}

/** @type {Format["read"]} */
export async function read(stimulus, onset, keys) {
  const inUse = keys.slice(0, stimulus.querySelectorAll(".option").length);
  let place;
  const press = await nextPress(async (event) => {
    const picked = placeOf(event, inUse);
    if (picked === undefined || event.timeStamp <= (await onset())) return false;
    place ??= picked;
    return true;
  });
  return { press, place };
}

/** @type {Format["feedback"]} */
export function feedback({ options, solution }, { place }) {
  const shown = byId("stage").querySelectorAll(".option");
  const correct = solution.map((right) => shown[right]);
  correct.forEach((option) => option.classList.add("answer"));
  if (solution.includes(place)) return byId("feedback-right");
  if (options.length === 2) return byId("feedback-wrong");
  const line = byId("feedback-other-key");
  const keys = correct.map((option) => option.querySelector("kbd").textContent);
  line.querySelector("bdi").textContent = keys.join(" / ");
  return line;
}

/** @type {Format["checkKeyboard"]} */
export async function checkKeyboard(keys) {
  const screen = await show("key-check");
  for (const [place, option] of screen.querySelectorAll(".option").entries()) {
    option.classList.add("asked");
    await nextPress((event) => placeOf(event, keys) === place);
    option.classList.remove("asked");
  }
}
