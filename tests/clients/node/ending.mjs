// A worker thread is terminated just as the addon lends it a migration's session; see spy.c.
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { isMainThread, parentPort, Worker } from "node:worker_threads";

function arm() {
  writeFileSync("armed", "");
  // oxlint-disable-next-line require-post-message-target-origin
  parentPort.postMessage("armed");
}

if (isMainThread) {
  const worker = new Worker(new URL(import.meta.url));

  await once(worker, "message");
  while (existsSync("armed")) await setTimeout(1);
  await worker.terminate();
} else {
  const { Database, migrate } = await import("mudguard");

  await migrate(await Database.open(process.env.DATA), [
    { version: 1, name: "first", up: arm },
    { version: 2, name: "second", up: () => process.abort() },
  ]);
}
