// The addon calls these to build objects; addon/bridge/environment.h says why.
import type { NativeRunOfValues, NativeTable } from "./native.js";
import type { Column } from "../values.js";

export const makers = {
  run: (count: number, joined: string, ...made: NativeRunOfValues["made"]): NativeRunOfValues => ({
    count,
    joined,
    made,
  }),

  /** The words are each column's name and type in turn. */
  table(
    rowCount: number,
    rowsChanged: number,
    lastInsertRowid: bigint | null,
    ...words: (string | null)[]
  ): NativeTable {
    const columns: Column[] = [];
    for (let i = 0; i < words.length; i += 2) {
      columns.push({ name: words[i]!, type: words[i + 1] ?? null });
    }
    return { columns, rowCount, rowsChanged, lastInsertRowid };
  },
};
