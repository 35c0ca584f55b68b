// Makes a link, and says what is in it.

import { useState } from "preact/hooks";
import { Button } from "../../shared/controls.tsx";
import { Dialog } from "../../shared/Dialog.tsx";
import { copy } from "../files/transfer.ts";
import { toFragment } from "../state/link.ts";
import { showError, work } from "../state/store.ts";

export function Share() {
  const [link, setLink] = useState<{ url: string; isCopied: boolean; isWhole: boolean } | null>(
    null,
  );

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
      {link && (
        <Dialog
          title={link.isCopied ? "Link copied" : "Copy this link"}
          onClose={() => setLink(null)}
        >
          <input
            aria-label="Link"
            readOnly
            value={link.url}
            onFocus={(event) => event.currentTarget.select()}
          />
          <p class="muted">
            The link itself holds both policies, the call and the timeline
            {link.isWhole ? ", and the tool list" : ". The tool list is too large, and is left out"}
            . No server stores them, and anyone who has the link can read them.
          </p>
        </Dialog>
      )}
    </>
  );
}
