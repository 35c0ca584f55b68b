// The page's own reading of half-written and unrounded text, without a browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { positionAfter } from "../../web/shared/editor/position.ts";
import { compact, indent, members } from "../../web/shared/json.ts";

test("the cursor's place is found in unfinished JSON and YAML", () => {
  for (const [before, path, wants] of [
    ["", [], "either"],
    ["default: ", ["default"], "value"],
    ["tools:\n  a:\n    reason: No: never, ever\n  b: # c: d\n    ", ["tools", "b"], "either"],
    ["tools:\n  a, b:\n    ", ["tools", "a, b"], "either"],
    ["hide:\n- a\n- ", ["hide", null], "either"],
    ["hide:\n- a\n", [], "either"],
    ["x:\n  - y: 1\n    ", ["x", null], "either"],
    ["x:\n  - { y: [1, 2], z: ", ["x", null, "z"], "value"],
    ['{"tools": {"a": {}, /* "b": { */ ', ["tools"], "key"],
    ['// {\n{"a}": [{"b": 1}, {"op": ', ["a}", null, "op"], "value"],
  ] as const) {
    assert.deepEqual(positionAfter(before), { path, wants }, before);
  }
});

test("JSON is split and laid out with every digit, escape and repeated key kept", () => {
  const text = '{"n":1.00000000000000000001,"n":[{},[],"a\\",}"],"o":{"p":1e400}}';
  assert.deepEqual(members(text), [
    ["n", "1.00000000000000000001"],
    ["n", '[{},[],"a\\",}"]'],
    ["o", '{"p":1e400}'],
  ]);
  assert.equal(compact(indent(text)), text);
  const plain = { a: [1, { b: null }, []], c: {} };
  assert.equal(indent(JSON.stringify(plain)), JSON.stringify(plain, null, 2));
  for (const other of ["[]", "{", "", '"{}"']) assert.equal(members(other), undefined);
});
