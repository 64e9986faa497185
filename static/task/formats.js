// The response formats. Each knows how to draw, read and give feedback on its kind of trial.

import * as choice from "./choice.js";
import * as typed from "./typed.js";

/**
 * @typedef {object} Response
 * @property {KeyboardEvent} press  the key that ended the trial
 * @property {number} [place]  of the option that was picked, counting from 0
 * @property {string} [text]
 * @property {number} [first_key_ms]
 * @property {boolean} [pasted]
 */

/**
 * @typedef {object} Format
 * @property {(trial: Trial, stimulus: HTMLElement) => void} draw  adds the part that is answered
 * @property {(stimulus: HTMLElement, onset: () => Promise<number>, keys: string[]) => Promise<Response>} read
 * @property {(trial: Trial, response: Response) => HTMLElement} feedback  gives the line to show
 * @property {(keys: string[]) => Promise<void>} checkKeyboard
 */

/** @typedef {import("./stimulus.js").Trial} Trial */

/**
 * @param {Trial} trial
 * @returns {Format}
 */
export const formatOf = (trial) => (trial.options.length ? choice : typed);
