// Request bodies, written in the ways on which JSON parsers are known to differ.

import type { Dice } from "../support/dice.ts";

const CHARACTERS = [...'aAks"\\/ :,{}[]\n\t\b\0\x7f\x85\xa0éſ\u212a\u2028\ufeff\uffff😀\u{10ffff}'];
const KEYS = ["amount", "Amount", "name", "a", "é", "e\u0301", "", "__proto__", "0", "a\0"];
const NUMBERS = [
  ..."0 -0 -0.0 7 100 101 1e2 1E+2 0.1 100.0 1000e-1 1e-400 1e400 -1e400 5e-324".split(" "),
  ..."100.00000000000000001 99.99999999999999999 9007199254740993 1.0000000000000001e17".split(" "),
  "9".repeat(40),
  `0.${"0".repeat(40)}1e43`,
];
/** Values that some parser accepts, though RFC 8259 does not have it or leaves its meaning open. */
const OUTLAWS = [
  ..."NaN Infinity -Infinity 01 +1 1. .5 0x10 1_0 True undefined 'a' [1,] /**/1 ١".split(" "),
  ...String.raw`"\ud83d" "\ude00\ud83d" "\x41" "\u+041" "\U0041" "\a"`.split(" "),
  '"\t"',
];
const JUNK = [...'{}[]:,"\\ \0\f\v\xa0\ufeff0e-'].map((text) => Buffer.from(text));
const BAD_UTF8 = ["ff", "c0a2", "eda0bd", "e2"].map((hex) => Buffer.from(hex, "hex"));

type Member = [key: string, json: string];

/** Mostly a call of `pay` or another tool. About half of these bodies are valid. */
export function anyBody(dice: Dice): Buffer {
  const amount: Member = ["amount", dice.pick(NUMBERS)];
  const params: Member[] = [
    ["name", spelt(dice, dice.percent(60) ? "pay" : anyText(dice))],
    ["arguments", object(dice, [amount, ...dice.some(2, () => anyMember(dice, 3))])],
  ];
  const method = dice.percent(90) ? "tools/call" : dice.pick(["ping", "Tools/call", anyText(dice)]);
  const text = object(dice, [
    ["jsonrpc", spelt(dice, "2.0")],
    ["id", dice.percent(90) ? "1" : anyValue(dice, 0)],
    ["method", spelt(dice, method)],
    ["params", object(dice, params)],
  ]);
  const body = Buffer.from(text, dice.percent(1) ? "utf16le" : "utf8");
  return dice.percent(25) ? damaged(dice, body) : body;
}

function anyValue(dice: Dice, depth: number): string {
  if (dice.percent(3)) return dice.pick(OUTLAWS);
  switch (dice.below(depth > 0 ? 5 : 3)) {
    case 0:
      return dice.pick(NUMBERS);
    case 1:
      return dice.pick(["true", "false", "null"]);
    case 2:
      return spelt(dice, anyText(dice));
    case 3:
      return `[${dice.some(3, () => padded(dice, anyValue(dice, depth - 1)))}]`;
    default:
      return object(
        dice,
        dice.some(3, () => anyMember(dice, depth - 1)),
      );
  }
}

function anyMember(dice: Dice, depth: number): Member {
  return [dice.percent(50) ? dice.pick(KEYS) : anyText(dice), anyValue(dice, depth)];
}

/** A random string. Some are long enough to cross the blocks in which a scanner reads. */
function anyText(dice: Dice): string {
  const piece = () => (dice.percent(15) ? "x".repeat(dice.below(70)) : dice.pick(CHARACTERS));
  return dice.some(6, piece).join("");
}

/** An object with these members in any order, now and then with a key twice. */
function object(dice: Dice, members: Member[]): string {
  const written: string[] = [];
  for (const [key, json] of members) {
    const twins = dice.percent(1) ? [dice.pick([key, key.toUpperCase(), `${key} `])] : [];
    const all: Member[] = [[key, json], ...twins.map((twin): Member => [twin, anyValue(dice, 0)])];
    for (const [name, value] of all) {
      const member = `${padded(dice, spelt(dice, name))}:${padded(dice, value)}`;
      written.splice(dice.below(written.length + 1), 0, member);
    }
  }
  return `{${written}}`;
}

function spelt(dice: Dice, text: string): string {
  const unit = (it: string) => {
    const hex = it.charCodeAt(0).toString(16).padStart(4, "0");
    return `\\u${dice.percent(50) ? hex : hex.toUpperCase()}`;
  };
  const character = (it: string) => {
    if (dice.percent(10)) return it.split("").map(unit).join("");
    return it === "/" && dice.percent(50) ? "\\/" : JSON.stringify(it).slice(1, -1);
  };
  return `"${[...text].map(character).join("")}"`;
}

function padded(dice: Dice, json: string): string {
  const space = () => (dice.percent(10) ? dice.pick([" ", "\n", "\r\n", "\t"]) : "");
  return space() + json + space();
}

function damaged(dice: Dice, body: Buffer): Buffer {
  const at = dice.percent(10) ? dice.pick([0, body.length]) : dice.below(body.length);
  const junk = dice.pick([...JUNK, ...BAD_UTF8, Buffer.alloc(0)]);
  return Buffer.concat([body.subarray(0, at), junk, body.subarray(at + dice.below(2))]);
}
