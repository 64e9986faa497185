// Draws a trial. Each part keeps the height of its longest text, so nothing moves between trials.

import { directionOf, directParagraphs } from "./direction.js";
import { formatOf } from "./formats.js";
import { byId, copyOf } from "./screens.js";

/**
 * @typedef {object} Trial
 * @property {number} position
 * @property {{label: string, text: string}[]} context
 * @property {string} question
 * @property {string[]} options  in the order of the keys; none where the answer is typed
 * @property {number[] | string[]} [solution]  in practice: the right places, or the accepted answers
 */

const FENCED = /^```\w*\n(.+)\n```$/s;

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
  const texts = [...stimulus.querySelectorAll(".text")];
  for (const text of texts) {
    const block = text.textContent.match(FENCED)?.[1];
    if (block) Object.assign(text, { textContent: block, className: "text preformatted", dir: "ltr" });
  }
  stimulus.dir = directionOf(texts.map((text) => text.textContent).join(" ")) ?? document.dir;
  directParagraphs(stimulus);
  giveHeights(stimulus);
  return stimulus;
}

/**
 * Makes room for these trials at the window's present width.
 * @param {Trial[]} trials
 * @returns {{height: number, overflows: boolean}} their common height, and whether any is too wide
 */
export function makeRoom(trials) {
  const ruler = byId("ruler");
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
  const blocks = [...ruler.querySelectorAll(".preformatted")];
  const overflows = blocks.some((block) => block.scrollWidth > block.clientWidth);
  ruler.replaceChildren();
  byId("stage").style.minHeight = `${height}px`;
  giveHeights(byId("stage")); // the trial on screen, when the window has changed under it
  return { height, overflows };
}

function giveHeights(root) {
  for (const part of root.querySelectorAll("[data-part]")) {
    part.style.minHeight = `${heights.get(part.dataset.part) ?? 0}px`;
  }
}
