import { render } from "preact";
import { takeTokenFromLink } from "./session.ts";
import { App } from "./views/App.tsx";

takeTokenFromLink();
// A link that is pasted into an open console changes only the fragment, and loads nothing.
addEventListener("hashchange", () => takeTokenFromLink() && location.reload());

document.body.replaceChildren();
render(<App />, document.body);
