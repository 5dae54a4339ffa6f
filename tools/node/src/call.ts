import { checked, misuse, valueOf } from "./errors.js";
import { native, type NativeCall } from "./bridge/native.js";
import { picker } from "./known.js";
import { keepOpen, type Route } from "./query/query.js";
import { refuseIfAborted, unwatch, watch } from "./signals.js";

const PROGRESS_MS = 100;

export interface CallOptions {
  /** The request's body. */
  json?: object | undefined;
  /** A descriptor, from which the request's body is read. */
  upload?: number | undefined;
  /** A descriptor, to which the body of a successful reply is written. */
  download?: number | undefined;
  timeoutMs?: number | undefined;
  /** Gives up the exchange. The server may have acted on it. */
  signal?: AbortSignal | undefined;
  /** If it throws, the exchange is given up, and the call rejects with that. */
  onProgress?: ((bytes: number, total: number | null) => void) | undefined;
}

export interface Reply {
  status: number;
  body: Buffer;
  json<T = unknown>(): T;
  header(name: string): string | null;
}

const pickOptions = picker<CallOptions>("options", {
  json: true,
  upload: true,
  download: true,
  timeoutMs: true,
  signal: true,
  onProgress: true,
});

function report(exchange: NativeCall, onProgress: CallOptions["onProgress"]): void {
  const { bytes, total } = native.callProgress(exchange);
  onProgress?.(bytes, total < 0 ? null : total);
}

export async function call(
  route: Route,
  method: string,
  path: string,
  options: CallOptions,
): Promise<Reply> {
  const { json, upload, download, signal, onProgress, ...rest } = pickOptions(options);

  refuseIfAborted(signal);
  if (upload !== undefined && download !== undefined) {
    throw misuse("give upload or download, but not both");
  }
  const transfer = upload !== undefined ? "upload" : download !== undefined ? "download" : "none";
  const request = { ...rest, method, path, transfer, fd: upload ?? download };
  const exchange = native.callNew(route.db);
  keepOpen(exchange, route);
  const running = checked(() =>
    native.callRun(exchange, { ...request, json: JSON.stringify(json) }),
  );
  const stop = () => native.callStop(exchange);
  const thrown: unknown[] = [];
  const tick = () => {
    try {
      if (thrown.length === 0) report(exchange, onProgress);
    } catch (error) {
      thrown.push(error);
      stop();
    }
  };
  const timer = onProgress && setInterval(tick, PROGRESS_MS);

  watch(signal, stop);
  const answer = await running.finally(() => {
    clearInterval(timer);
    unwatch(signal, stop);
  });
  if (thrown.length > 0) throw thrown[0];
  const body = valueOf(answer);
  report(exchange, onProgress);
  return {
    status: answer.outcome.httpStatus,
    body,
    json: () => JSON.parse(body.toString()),
    header: (name) => checked(() => native.callHeader(exchange, name)),
  };
}
