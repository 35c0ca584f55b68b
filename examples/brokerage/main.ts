// usage: node examples/brokerage/main.ts [--port N] [--desk]
// With BROKER_TOKEN set, every request must carry it as a bearer token.

import { parseArgs } from "node:util";
import { startBrokerage } from "./server.ts";

const { values } = parseArgs({
  options: { port: { type: "string", default: "3001" }, desk: { type: "boolean" } },
});
const { url } = await startBrokerage({
  port: Number(values.port),
  hasDesk: values.desk,
  token: process.env.BROKER_TOKEN,
  onCall: (tool) => console.log(`ran ${tool}`),
});
console.log(`The example brokerage is at ${url}`);
