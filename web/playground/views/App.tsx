// The frame of the page.

import { useErrorBoundary } from "preact/hooks";
import { Button } from "../../shared/controls.tsx";
import { DialogButton } from "../../shared/Dialog.tsx";
import icon from "../../shared/icon.svg";
import { Failure, Text } from "../../shared/parts.tsx";
import { FIRST, UNTITLED } from "../examples/index.ts";
import { openDropped } from "../files/open.ts";
import { opened, start } from "../state/documents.ts";
import { notice, type Tab, tab } from "../state/store.ts";
import { Call } from "./Call.tsx";
import { Compare } from "./Compare.tsx";
import { Documents, Examples } from "./Documents.tsx";
import { Export } from "./Export.tsx";
import { Learn } from "./Learn.tsx";
import { Policy } from "./Policy.tsx";
import { Share } from "./Share.tsx";
import { Timeline } from "./Timeline.tsx";
import { Tools } from "./Tools.tsx";
import { Verdict } from "./Verdict.tsx";

const TABS = [
  ["try", "Try calls", Try],
  ["tools", "Tools", Tools],
  ["learn", "Learn", Learn],
  ["compare", "Compare", Compare],
  ["export", "Deploy", Export],
] as const;

export function App() {
  const [error, recover] = useErrorBoundary();
  if (error) {
    const restart = () => {
      start(FIRST);
      recover();
    };
    return (
      <main class="loading">
        <Failure>{`The page could not show this work: ${error}`}</Failure>
        <Button onClick={restart}>Open an example instead</Button>
      </main>
    );
  }
  return (
    <>
      <Header />
      <main class="workbench" onDragOverCapture={acceptFiles} onDropCapture={openFiles}>
        <Notice />
        <Policy key={opened.value} />
        <Panels />
      </main>
    </>
  );
}

function acceptFiles(event: DragEvent) {
  if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
}

function openFiles(event: DragEvent) {
  const files = [...(event.dataTransfer?.files ?? [])];
  if (!files.length) return;
  event.preventDefault();
  event.stopPropagation();
  const zone = (event.target as Element).closest<HTMLElement>("[data-drop]");
  void openDropped(files, zone?.dataset.drop);
}

function Header() {
  return (
    <header class="top">
      <h1>
        <img src={icon} alt="" width="26" height="26" />
        Toolweir <span>playground</span>
      </h1>
      <p class="muted pitch">The production engine, in your browser. Nothing you type leaves it.</p>
      <nav aria-label="Documents">
        <Button onClick={() => start(UNTITLED)}>New</Button>
        <DialogButton title="Documents">{(close) => <Documents close={close} />}</DialogButton>
        <DialogButton title="Examples">{(close) => <Examples close={close} />}</DialogButton>
        <Share />
      </nav>
    </header>
  );
}

function Notice() {
  const { text, isError, undo } = notice.value ?? {};
  const close = () => {
    notice.value = undefined;
  };
  const takeBack = () => {
    undo?.();
    close();
  };
  return (
    <div role="status" class="notices">
      {text && (
        <div class={isError ? "notice deny" : "notice"}>
          <p>
            <Text>{text}</Text>
          </p>
          {undo && (
            <Button look="small" onClick={takeBack}>
              Undo
            </Button>
          )}
          <Button look="quiet small" label="Dismiss" onClick={close}>
            ✕
          </Button>
        </div>
      )}
    </div>
  );
}

function Panels() {
  const at = TABS.findIndex(([id]) => id === tab.value);
  const Panel = TABS[at]?.[2] ?? Try;
  function choose(id: Tab | undefined) {
    tab.value = id ?? "try";
    document.getElementById(`tab-${tab.value}`)?.focus();
  }
  function onKeyDown({ key }: KeyboardEvent) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) choose(TABS.at((at + step) % TABS.length)?.[0]);
  }
  return (
    <div class="panels">
      <div role="tablist" aria-label="What to do with the policy" onKeyDown={onKeyDown}>
        {TABS.map(([id, title]) => (
          <button
            key={id}
            id={`tab-${id}`}
            type="button"
            role="tab"
            aria-selected={id === tab.value}
            tabIndex={id === tab.value ? 0 : -1}
            onClick={() => choose(id)}
          >
            {title}
          </button>
        ))}
      </div>
      <div key={tab.value} role="tabpanel" aria-labelledby={`tab-${tab.value}`} class={tab.value}>
        <Panel key={opened.value} />
      </div>
    </div>
  );
}

function Try() {
  return (
    <>
      <div class="stack">
        <Call />
        <Verdict />
      </div>
      <Timeline />
    </>
  );
}
