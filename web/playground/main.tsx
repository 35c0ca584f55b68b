import { render } from "preact";
import { resume } from "./state/documents.ts";
import { App } from "./views/App.tsx";

await resume();
const root = document.getElementById("app") ?? document.body;
root.replaceChildren();
render(<App />, root);
