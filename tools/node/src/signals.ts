import { misuse, unsent } from "./errors.js";

type Signal = AbortSignal | undefined;

// Node warns of a leak at a signal's eleventh listener, so all that wait on one share a listener.
const waiting = new WeakMap<AbortSignal, Set<() => void>>();

function dispatch(this: AbortSignal): void {
  for (const stop of waiting.get(this) ?? []) stop();
}

export function checkSignal(signal: Signal): void {
  if (signal !== undefined && typeof signal?.addEventListener !== "function") {
    throw misuse("signal must be an AbortSignal");
  }
}

/** For work that has no query to report the cancel. */
export function refuseIfAborted(signal: Signal): void {
  checkSignal(signal);
  if (signal?.aborted) {
    throw unsent("cancelled", "QUERY_CANCELLED", "cancelled before it started", signal.reason);
  }
}

/** Calls `stop` when the signal aborts, or now if it has, until `unwatch`. */
export function watch(signal: Signal, stop: () => void): void {
  if (signal === undefined) return;
  if (signal.aborted) return stop();
  waiting.set(signal, (waiting.get(signal) ?? new Set()).add(stop));
  signal.addEventListener("abort", dispatch);
}

export function unwatch(signal: Signal, stop: () => void): void {
  const stops = signal && waiting.get(signal);
  if (stops?.delete(stop) && stops.size === 0) signal?.removeEventListener("abort", dispatch);
}
