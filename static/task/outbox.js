// What the server must be told, kept in the browser and sent in the background.

import { post } from "./api.js";
import { withStorage } from "./storage.js";

/** @typedef {import("./trial.js").Answer} Answer */

/**
 * @typedef {object} Session  The reply to `join`. Once it has an ending, it has no more than that.
 * @property {string} token
 * @property {number} visit
 * @property {import("./ending.js").Ending | null} ending
 * @property {number} [tries]  at the comprehension check
 * @property {boolean} [checked]
 * @property {number[]} [saved]  positions
 * @property {number | null} [paused_before]
 * @property {import("./stimulus.js").Trial[]} [trials]
 */

export class Outbox {
  /** @type {Map<number, Answer>} */
  #answers = new Map();
  #acknowledged = new Set();
  #shownEarlier = -1;
  #leaving = null;
  #pausedBefore;
  #pauseSent;
  #session;
  #onStop;
  #sending = Promise.resolve();

  /**
   * Takes up whatever an earlier visit left. Those answers are all sent again, since one that
   * differs from the server's shows that its item was asked twice.
   * @param {Session} session
   * @param {(reason: string) => void} onStop  given "superseded", or why a save was refused
   */
  constructor(session, onStop) {
    this.#session = session;
    this.#onStop = onStop;
    this.#pausedBefore = this.#pauseSent = session.paused_before ?? null;
    withStorage((storage) => {
      for (const name of this.#namesIn(storage)) {
        const value = JSON.parse(storage.getItem(name));
        if (name === this.#name("leaving")) this.#leaving = value;
        else if (name === this.#name("shown")) this.#shownEarlier = value;
        else this.#answers.set(value.position, value);
      }
    });
    if (session.checked && this.#leaving !== "withdraw") this.#send();
  }

  /** @returns {{token: string, visit: number, answers: Answer[]}} all from this browser, sent or not */
  get everything() {
    const { token, visit } = this.#session;
    return { token, visit, answers: [...this.#answers.values()] };
  }

  /** @returns {"finish" | "withdraw" | null} the way out that they have begun, and not completed */
  get leaving() {
    return this.#leaving;
  }

  /** @returns {boolean} whether closing the page might keep something from the server */
  get pending() {
    return this.#leaving === "withdraw" || this.#unsent().length > 0;
  }

  /**
   * @param {number} position
   * @returns {boolean}
   */
  has(position) {
    return this.#session.saved.includes(position) || this.#answers.has(position);
  }

  /**
   * @param {number} position  the first that has no answer
   * @returns {boolean} whether an earlier visit may have been left with it on screen
   */
  mayHaveShown(position) {
    const { checked, paused_before } = this.#session;
    return checked && (paused_before !== position || this.#shownEarlier >= position);
  }

  /** @param {number | null} position  the next, if it has never been on screen */
  pauseBefore(position) {
    this.#pausedBefore = position;
    this.#send();
  }

  /** @param {number} position */
  showing(position) {
    withStorage((storage) => storage.setItem(this.#name("shown"), position));
    this.pauseBefore(null);
  }

  /** @param {Omit<Answer, "visit">} given */
  add(given) {
    const answer = { ...given, visit: this.#session.visit };
    this.#answers.set(answer.position, answer);
    // One entry an answer, so that two tabs never overwrite each other's.
    withStorage((storage) => {
      const name = this.#name(answer.position);
      if (storage.getItem(name) === null) storage.setItem(name, JSON.stringify(answer));
    });
    this.#send();
  }

  /** @param {"finish" | "withdraw"} way  remembered until `clear`, so that a later visit goes on */
  beginLeaving(way) {
    this.#leaving = way;
    withStorage((storage) => storage.setItem(this.#name("leaving"), JSON.stringify(way)));
  }

  /** @returns {Promise<void>} settles when everything added so far has been sent */
  sent() {
    return this.#sending;
  }

  /** Leaves nothing behind on the participant's computer. */
  clear() {
    this.#answers.clear();
    this.#leaving = null;
    withStorage((storage) => this.#namesIn(storage).forEach((name) => storage.removeItem(name)));
  }

  #name(entry) {
    return `thinkcost:${this.#session.token}:${entry}`;
  }

  #namesIn(storage) {
    return Object.keys(storage).filter((name) => name.startsWith(this.#name("")));
  }

  #unsent() {
    return this.everything.answers.filter(({ position }) => !this.#acknowledged.has(position));
  }

  #send() {
    const { token, visit } = this.#session;
    const sendNews = async () => {
      if (!this.#unsent().length && this.#pausedBefore === this.#pauseSent) return;
      let save;
      const reply = await post("save", () => {
        save = { token, visit, answers: this.#unsent(), paused_before: this.#pausedBefore };
        return save;
      });
      save.answers.forEach(({ position }) => this.#acknowledged.add(position));
      this.#pauseSent = save.paused_before;
      if (reply.visit > visit) this.#onStop("superseded");
    };
    // Refused answers stay here: finishing offers them again, and then as a file.
    this.#sending = this.#sending.then(sendNews).catch((refusal) => this.#onStop(refusal.reason));
  }
}
