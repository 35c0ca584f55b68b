// Showing text that someone else wrote, so that what a person reads is what a program would get.

/** Characters with no mark of their own: controls, direction changes, joiners, tags, odd spaces. */
const INVISIBLE =
  /((?![ \n])[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc])/u;

/** Whether `Visible` would mark anything in this text. */
export function hasInvisible(text: string): boolean {
  return INVISIBLE.test(text);
}

/** The whole text, with a marker such as `U+202E` in place of each invisible character. */
export function Visible({ children }: { children: string }) {
  // Splitting on a captured group puts the invisible characters at the odd indexes.
  const parts = children.split(INVISIBLE).map((part, index) => (index % 2 ? marker(part) : part));
  // Isolated, so that right-to-left letters cannot reorder what stands around them.
  return <bdi dir="ltr">{parts}</bdi>;
}

function marker(character: string) {
  const code = (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
  return <span class="unseen">{`U+${code}`}</span>;
}
