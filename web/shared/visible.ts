// Showing text that someone else wrote, so that what a person reads is what a program would get.

/** Characters with no mark of their own: controls, direction changes, joiners, tags, odd spaces. */
const UNSEEN =
  /((?![ \n])[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc])/u;

/** Whether `visible` would mark anything in this text. */
export function hasUnseen(text: string): boolean {
  return UNSEEN.test(text);
}

/** The text, with a marker such as `U+202E` in place of each character that would be unseen. */
export function visible(text: string): HTMLElement {
  // Isolated, so that right-to-left letters cannot reorder what stands around them.
  const shown = document.createElement("bdi");
  shown.dir = "ltr";
  for (const [index, part] of text.split(UNSEEN).entries()) {
    if (part) shown.append(index % 2 === 0 ? part : marker(part));
  }
  return shown;
}

function marker(character: string): HTMLElement {
  const code = (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
  const mark = document.createElement("span");
  mark.className = "unseen";
  mark.textContent = `U+${code}`;
  return mark;
}
