// Requests to the server. Each is safe to repeat, so each is repeated until it gets through.

const TIMEOUT_MS = 30_000;
const LONGEST_WAIT_MS = 4_000;

/** The server understood the request and said no, so repeating it would not help. */
export class Refusal extends Error {
  /** @param {{error: string, message?: string, heading?: string, advice?: string}} reply */
  constructor(reply) {
    super(reply.message ?? reply.heading);
    this.reason = reply.error;
    this.heading = reply.heading;
    this.advice = reply.advice;
  }
}

/**
 * @param {number} ms
 * @returns {Promise<void>}
 */
export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * @param {string} action  join, leave, check, save, finish or withdraw
 * @param {object | (() => object)} body  a function is asked afresh at each attempt
 * @returns {Promise<any>}
 * @throws {Refusal}
 */
export async function post(action, body) {
  for (let wait = 250; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
    try {
      const response = await fetch(`api/${action}`, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify(typeof body === "function" ? body() : body),
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      const reply = await response.json();
      if (response.ok) return reply;
      if (reply.error && response.status < 500 && response.status !== 429) throw new Refusal(reply);
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    // Spread out, so that a server that has just come back isn't met by everyone at once.
    await sleep(wait * (0.5 + Math.random()));
  }
}
