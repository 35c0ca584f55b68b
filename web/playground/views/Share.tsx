// Makes a link, and says what is in it.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button } from "../../shared/controls.tsx";
import { copy } from "../files/transfer.ts";
import { toFragment } from "../state/link.ts";
import { showError, work } from "../state/store.ts";

export function Share() {
  const dialog = useRef<HTMLDialogElement>(null);
  const [link, setLink] = useState({ url: "", isCopied: false, isWhole: true });
  useLayoutEffect(() => {
    if (link.url) dialog.current?.showModal();
  }, [link]);

  async function share() {
    const whole = await toFragment(work.value);
    const fragment = whole ?? (await toFragment({ ...work.value, tools: "" }));
    if (!fragment) return showError("This is too large for a link. Save the policy as a file.");
    const url = new URL(fragment, location.href).href;
    setLink({ url, isCopied: await copy(url), isWhole: whole !== undefined });
  }

  return (
    <>
      <Button look="primary" onClick={share}>
        Share
      </Button>
      <dialog ref={dialog} class="card" aria-labelledby="share-title">
        <h2 id="share-title">{link.isCopied ? "Link copied" : "Copy this link"}</h2>
        <input
          aria-label="Link"
          readOnly
          value={link.url}
          onFocus={(event) => event.currentTarget.select()}
        />
        <p class="muted">
          The link itself holds both policies, the call and the timeline
          {link.isWhole ? ", and the tool list" : ". The tool list is too large, and is left out"}.
          No server stores them, and anyone who has the link can read them.
        </p>
        <Button onClick={() => dialog.current?.close()}>Close</Button>
      </dialog>
    </>
  );
}
