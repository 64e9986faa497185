// Draws a trial. Each part keeps the height of its longest text, so nothing moves between trials.

import { directionOf, directParagraphs } from "./direction.js";
import { formatOf } from "./formats.js";
import { copyOf } from "./screens.js";

/**
 * @typedef {object} Trial
 * @property {number} position
 * @property {{label: string, text: string}[]} context
 * @property {string} question
 * @property {string[]} options  in the order of the keys; none where the answer is typed
 * @property {number[] | string[]} [solution]  in practice: the right places, or the accepted answers
 */

/** @type {Map<string, number>} */
let heights = new Map();

/**
 * @param {Trial} trial
 * @returns {HTMLElement} new elements each time: a browser reports only an element's first paint
 */
export function draw(trial) {
  const stimulus = copyOf("stimulus-template");
  trial.context.forEach(({ label, text }, index) => {
    const line = copyOf("line-template");
    line.dataset.part = `line-${index}`;
    line.querySelector(".label").textContent = label;
    line.querySelector(".text").textContent = text;
    stimulus.querySelector(".context").append(line);
  });
  stimulus.querySelector(".question").textContent = trial.question;
  formatOf(trial).draw(trial, stimulus);
  const texts = [...stimulus.querySelectorAll(".text")].map((text) => text.textContent);
  stimulus.dir = directionOf(texts.join(" ")) ?? document.dir;
  directParagraphs(stimulus);
  for (const part of stimulus.querySelectorAll("[data-part]")) {
    part.style.minHeight = `${heights.get(part.dataset.part) ?? 0}px`;
  }
  return stimulus;
}

/**
 * Makes room for these trials at the window's present width.
 * @param {Trial[]} trials
 * @returns {number} the height that each of them now has
 */
export function makeRoom(trials) {
  const ruler = document.getElementById("ruler");
  heights = new Map();
  // The second pass measures the context as a whole, once its lines have their heights.
  for (let pass = 0; pass < 2; pass++) {
    ruler.replaceChildren(...trials.map(draw));
    for (const part of ruler.querySelectorAll("[data-part]")) {
      const { height } = part.getBoundingClientRect();
      heights.set(part.dataset.part, Math.max(height, heights.get(part.dataset.part) ?? 0));
    }
  }
  const height = Math.max(0, ...[...ruler.children].map((stimulus) => stimulus.offsetHeight));
  ruler.replaceChildren();
  document.getElementById("stage").style.minHeight = `${height}px`;
  return height;
}
