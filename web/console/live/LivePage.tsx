// The frame of each page of a live config: it loads what is live, and reviews every edit.

import type { ComponentType } from "preact";
import { useState } from "preact/hooks";
import { Visible } from "../../shared/Visible.tsx";
import type { PageProps } from "../hooks.ts";
import { Code, Heading, Problem } from "../views/parts.tsx";
import { Review } from "./Review.tsx";
import { type Edit, type LiveProps, useOverview } from "./state.ts";

export function livePage(title: string, purpose: string, Content: ComponentType<LiveProps>) {
  return function LivePage(page: PageProps) {
    const { value: live, error, reload } = useOverview(page.api);
    const [proposal, setProposal] = useState<{ edit: Edit; onStored?: () => void }>();
    const [stored, setStored] = useState("");
    const isAdmin = page.me.role === "admin";

    async function finish(version: string) {
      await reload();
      setProposal(undefined);
      setStored(version);
      proposal?.onStored?.();
    }

    return (
      <>
        <Heading title={title}>{purpose}</Heading>
        <Problem error={error} />
        <p class="notice allow" role="status">
          {stored && (
            <>
              Version <Code>{stored}</Code> is live.
            </>
          )}
        </p>
        {live?.problem && (
          <p class="notice deny">
            The live version does not load, so this shows the deployed config:{" "}
            <Visible>{live.problem}</Visible>
          </p>
        )}
        {live?.newest && live.in_force !== live.newest && (
          <p class="notice approve">
            A deploy has changed the policies or grants, and has taken over from the newest version.{" "}
            <a href="#/versions">See the versions</a>
          </p>
        )}
        {!isAdmin && <p class="notice">Only the role admin can change the config.</p>}
        {live && (
          <Content
            {...page}
            live={live}
            isAdmin={isAdmin}
            propose={(edit, onStored) => setProposal({ edit, onStored })}
          />
        )}
        {live && proposal && (
          <Review
            api={page.api}
            edit={proposal.edit}
            replaces={live.newest}
            onOvertaken={reload}
            onStored={finish}
            onClose={() => setProposal(undefined)}
          />
        )}
      </>
    );
  };
}
