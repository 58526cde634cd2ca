// Numbers and names as the page spells and compares them.

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/** @param {number} value @param {string} noun */
export const counted = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** One of the command line's notes, as a sentence. @param {string} text */
export const sentence = (text) => `${text.startsWith("fac ") ? text : text[0].toUpperCase() + text.slice(1)}.`;

/** As every search sees it: case, accents and the kind of separator make no difference. @param {string} text */
export function folded(text) {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return plain
    .replace(/[\s_\p{Pd}]+/gu, " ")
    .replaceAll("\\", "/")
    .trim();
}
