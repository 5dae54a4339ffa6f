// An option that was dropped in silence could turn a read into a write, so none ever is.
import { native } from "./bridge/native.js";
import { checked, misuse } from "./errors.js";

/** Copies the options that are given, inherited ones too, and refuses any other. */
export type Picker<T> = <Given extends T>(given: Given | undefined) => Given;

function unknown(name: string, names: readonly string[]) {
  const meant = checked(() => native.suggest(name, names));
  const hint = meant === null ? "" : `; did you mean "${meant}"?`;
  return misuse(`there is no option ${JSON.stringify(name)}${hint}`);
}

/** The compiler holds the table against the type. */
export function picker<T>(what: string, table: Record<keyof T, true>): Picker<T> {
  const names = Object.keys(table);

  return (given) => {
    const [all, picked] = [given as Record<string, unknown>, {} as Record<string, unknown>];

    if (given === undefined) return picked as never;
    if (typeof given !== "object" || given === null || Symbol.iterator in given) {
      throw misuse(`${what} must be an object`);
    }
    for (const name in all) {
      if (!Object.hasOwn(table, name) && all[name] !== undefined) throw unknown(name, names);
    }
    for (const name of names) {
      const value = all[name];
      if (value !== undefined) picked[name] = value;
    }
    return picked as never;
  };
}
