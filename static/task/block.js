// The keyboard part of the task: the key check, practice, and the block itself.

import { formatOf } from "./formats.js";
import { spaceBar } from "./keys.js";
import { shrinkToFit, watchWindow } from "./room.js";
import { byId, hasEnded, never, show } from "./screens.js";
import { runTrial } from "./trial.js";

const HASTY_ANSWERS_BEFORE_A_PAUSE = 3;

/**
 * Runs whatever this participant has not answered yet.
 * @param {import("./stimulus.js").Trial[]} trials
 * @param {import("./outbox.js").Outbox} outbox
 * @param {{keys: string[], fixation_ms: number, anticipation_ms: number, largest: object[]}} settings
 */
export async function runBlock(trials, outbox, settings) {
  const due = trials.filter((trial) => !outbox.has(trial.position));
  if (!due.length) return;
  const isPractice = (trial) => "solution" in trial;
  const block = trials.filter((trial) => !isPractice(trial));
  const seen = outbox.mayHaveShown(due[0].position) ? due[0] : null;

  // So that leaving now doesn't make the next item count as seen.
  const notePause = () => outbox.pauseBefore(due[0] === seen ? null : due[0].position);
  const pause = async (id) => {
    notePause();
    await show(id);
    await spaceBar();
  };
  const runNext = async () => {
    const trial = due.shift();
    await show("trial");
    outbox.showing(trial.position);
    const answer = await runTrial(trial, settings);
    if (hasEnded()) await never();
    outbox.add({ ...answer, seen_before: trial === seen });
    return [trial, answer];
  };
  const practiceIsDue = () => due.length > 0 && isPractice(due[0]);

  notePause();
  shrinkToFit([...trials, ...settings.largest]);
  const stopWatching = watchWindow(trials);
  for (const format of new Set(trials.map(formatOf))) await format.checkKeyboard(settings.keys);

  if (practiceIsDue()) await pause("before-practice");
  while (practiceIsDue()) {
    const [trial, answer] = await runNext();
    if (due.length) notePause();
    const feedback = formatOf(trial).feedback(trial, answer);
    feedback.hidden = false;
    await spaceBar();
    feedback.hidden = true;
  }
  if (!due.length) return stopWatching();

  await pause(outbox.has(block[0].position) ? "welcome-back" : "before-block");
  const progress = byId("progress");
  progress.max = block.length;
  progress.hidden = false;
  let hasty = 0;
  while (due.length) {
    if (hasty === HASTY_ANSWERS_BEFORE_A_PAUSE) {
      hasty = 0;
      await pause("slow-down");
    }
    progress.value = block.indexOf(due[0]);
    const [, { rt_ms }] = await runNext();
    hasty = rt_ms < settings.anticipation_ms ? hasty + 1 : 0;
  }
  stopWatching();
}
