import { render } from "preact";
import { resumeSession } from "./session.ts";
import { App } from "./views/App.tsx";

resumeSession().then((resumed) => {
  document.body.replaceChildren();
  render(<App {...resumed} />, document.body);
});
