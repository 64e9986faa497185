// The closing questions and the comment, all of which are optional.

import { byId, nextSubmit, wellFormed } from "./screens.js";

/** @returns {Promise<{questions: Record<string, string | number>, comment: string}>} */
export async function askClosingQuestions() {
  const form = byId("comment").querySelector("form");
  await nextSubmit(form);
  const questions = {};
  for (const input of form.querySelectorAll("input:not([type=radio]), input:checked")) {
    if (!input.value) continue;
    const answer = input.type === "number" ? input.valueAsNumber : wellFormed(input.value);
    questions[input.dataset.question] = answer;
  }
  return { questions, comment: wellFormed(form.querySelector("textarea").value) };
}
