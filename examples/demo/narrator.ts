// How the demo looks. Colour is left out where the output is no terminal, or NO_COLOR is set.

import { styleText } from "node:util";

const WIDTH = 96;
let chapters = 0;

export function title(text: string, facts: Record<string, string>): void {
  console.log(`\n${styleText("bold", text)}\n`);
  for (const [name, value] of Object.entries(facts)) {
    console.log(`   ${styleText("dim", name.padEnd(9))}${value}`);
  }
}

export function chapter(text: string): void {
  console.log(`\n${styleText("bold", `${++chapters}. ${text}`)}`);
}

export function sent(name: string, detail = ""): void {
  console.log(`   ${styleText("cyan", `→ ${name}`)} ${styleText("dim", detail)}`.trimEnd());
}

export function allowed(text: string): void {
  paragraph(styleText("green", "✓ allowed"), text);
}

export function denied(text: string, rule: string): void {
  paragraph(styleText("red", "✗ denied "), text);
  note(`           rule ${rule}`);
}

export function waiting(text: string): void {
  paragraph(styleText("yellow", "… waiting"), text);
}

export function note(text: string): void {
  console.log(`   ${styleText("dim", text)}`);
}

export function conclusion(text: string): void {
  console.log(`\n${styleText(["bold", "green"], text)}\n`);
}

function paragraph(verdict: string, text: string): void {
  const indent = " ".repeat(14);
  const lines = text.match(new RegExp(`\\S.{0,${WIDTH - indent.length - 1}}(?=\\s|$)|\\S+`, "g"));
  console.log(`   ${verdict}  ${lines?.join(`\n${indent}`) ?? ""}`);
}
