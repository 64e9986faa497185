// Which way a text runs. `dir="auto"` goes by the first letter alone, which may be a Latin name's.

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}\p{sc=Rohg}]/u;
const PARAGRAPHS = "h1, h2, h3, h4, p, ul, ol, table, th, td, fieldset, legend, label[for], summary";

/**
 * Gives the direction of the study's language, unless none of the text's words run that way.
 * A study that names no language may have items in any, so there most of the words decide.
 * @param {string} text
 * @returns {"ltr" | "rtl" | undefined} nothing for a text without words
 */
export function directionOf(text) {
  const words = text.match(/\p{L}[\p{L}\p{M}]*/gu);
  if (!words) return undefined;
  const fromRight = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  if (!fromRight) return "ltr";
  if (document.dir === "rtl" || fromRight === words.length) return "rtl";
  if (document.documentElement.lang !== "en") return "ltr";
  // A single Latin letter is a name, as in "A is larger than B", whatever the language.
  const fromLeft = words.filter((word) => word.length > 1 && !RIGHT_TO_LEFT.test(word)).length;
  if (fromRight === fromLeft) return RIGHT_TO_LEFT.test(words[0]) ? "rtl" : "ltr";
  return fromRight > fromLeft ? "rtl" : "ltr";
}

/**
 * Gives each paragraph its direction. A bare sum or number runs from the left in every language.
 * @param {ParentNode} root
 */
export function directParagraphs(root) {
  for (const item of root.querySelectorAll("li")) {
    // Its words get a direction of their own, so that its bullet stays in line with the others.
    const words = Object.assign(document.createElement("span"), { className: "words" });
    words.append(...item.childNodes);
    item.append(words);
  }
  for (const part of root.querySelectorAll(`${PARAGRAPHS}, button, .button, .words`)) {
    const withoutWords = part.matches("ul, ol, table") ? document.dir : "ltr";
    part.dir ||= directionOf(part.textContent) ?? withoutWords;
  }
}

directParagraphs(document);
