// Builds rows from the runs of values that addon/result.c describes.
import { setImmediate } from "node:timers/promises";
import { native, type NativeQuery, type NativeTable } from "./native.js";
import type { RowOptions } from "./options.js";
import { RawText, type Table, type Value } from "./values.js";

const enum Tag {
  Null,
  Integer,
  Real,
  Joined,
  Made,
  RawText,
}

const RUN_VALUES = 4096;
/** A few milliseconds of work, after which the event loop has a turn. */
const RUNS_PER_TURN = 16;

// Shared by all queries: a run is used up before anything else can happen.
const tags = new Uint8Array(RUN_VALUES);
const numbers = new Float64Array(RUN_VALUES);

type AnyRow = Record<string | number, Value>;

class RowBuilder {
  readonly rows: AnyRow[] = [];
  /** How many values it has taken. */
  taken = 0;
  readonly #keys: (string | number)[];
  readonly #bigints: boolean;
  readonly #arrays: boolean;
  #row: AnyRow | undefined;

  constructor({ columns }: NativeTable, { arrays, bigints }: RowOptions) {
    this.#keys = columns.map(({ name }, index) => (arrays ? index : name));
    this.#bigints = bigints === true;
    this.#arrays = arrays === true;
  }

  /** Has every column as its own property, so even "__proto__" is only data. */
  #blank(): AnyRow {
    const first = this.rows[0];
    if (this.#arrays) return this.#keys.slice() as unknown as AnyRow;
    return first ? { ...first } : Object.fromEntries(this.#keys.map((key) => [key, null]));
  }

  take(query: NativeQuery, table: number): void {
    const { count, joined, made } = native.queryValues(query, table, this.taken, tags, numbers);
    const keys = this.#keys;
    let row = this.#row!;
    let column = this.taken % keys.length;
    let textAt = 0;
    let madeAt = 0;

    for (let i = 0; i < count; i++) {
      let value: Value = numbers[i]!;
      switch (tags[i]) {
        case Tag.Null:
          value = null;
          break;
        case Tag.Integer:
          if (this.#bigints) value = BigInt(value);
          break;
        case Tag.Joined:
          value = joined.slice(textAt, (textAt += value));
          break;
        case Tag.Made:
          value = made[madeAt++]!;
          break;
        case Tag.RawText:
          value = new RawText(made[madeAt++] as Buffer);
      }
      if (column === 0) this.rows.push((row = this.#blank()));
      row[keys[column]!] = value;
      if (++column === keys.length) column = 0;
    }
    this.#row = row;
    this.taken += count;
  }
}

function rowidOf({ lastInsertRowid: id }: NativeTable, { bigints }: RowOptions) {
  if (id === undefined) return null;
  return !bigints && Number.isSafeInteger(Number(id)) ? Number(id) : id;
}

export async function readTables<R>(query: NativeQuery, options: RowOptions): Promise<Table<R>[]> {
  const tables: Table<R>[] = [];
  let runs = 0;

  for (const table of native.queryTables(query)) {
    const { columns, rowCount, rowsChanged } = table;
    const builder = new RowBuilder(table, options);
    while (builder.taken < rowCount * columns.length) {
      builder.take(query, tables.length);
      if (++runs % RUNS_PER_TURN === 0) await setImmediate();
    }
    const rows = builder.rows as R[];
    tables.push({ columns, rows, rowsChanged, lastInsertRowid: rowidOf(table, options) });
  }
  return tables;
}

export function lastOf<R>(tables: Table<R>[]): Table<R> {
  return tables.at(-1) ?? { columns: [], rows: [], rowsChanged: 0, lastInsertRowid: null };
}
