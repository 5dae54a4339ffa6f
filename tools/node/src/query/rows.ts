// Builds rows from the runs of values that addon/result.c describes.
import { native, type NativeQuery, type NativeTable } from "../bridge/native.js";
import type { RowOptions } from "../options.js";
import { RawText, type Table, type Value } from "../values.js";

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
  /** How many values it has yet to take. */
  left: number;
  #taken = 0;
  readonly #keys: (string | number)[];
  readonly #bigints: boolean;
  readonly #arrays: boolean;
  #row: AnyRow | undefined;

  constructor({ columns, rowCount }: NativeTable, { arrays, bigints }: RowOptions) {
    this.left = rowCount * columns.length;
    this.#keys = columns.map(({ name }, index) => (arrays ? index : name));
    this.#bigints = bigints === true;
    this.#arrays = arrays === true;
  }

  /** A column named "__proto__" must be an own property before it is set, to be only data. */
  #blank(): AnyRow {
    const first = this.rows[0];
    if (this.#arrays) return this.#keys.slice() as unknown as AnyRow;
    if (first) return { ...first };
    if (!this.#keys.includes("__proto__")) return {};
    return Object.fromEntries(this.#keys.map((key) => [key, null]));
  }

  take(query: NativeQuery, table: number): void {
    const { count, joined, made } = native.queryValues(query, table, this.#taken, tags, numbers);
    const keys = this.#keys;
    let row = this.#row!;
    let column = this.#taken % keys.length;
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
    this.#taken += count;
    this.left -= count;
  }
}

function rowidOf({ lastInsertRowid: id }: NativeTable, { bigints }: RowOptions) {
  if (id === null) return null;
  return !bigints && Number.isSafeInteger(Number(id)) ? Number(id) : id;
}

/** Takes a successful query's tables out of the addon. */
export class TablesBuilder {
  readonly tables: Table<unknown>[] = [];
  readonly #query: NativeQuery;
  readonly #options: RowOptions;
  #builder: RowBuilder | undefined;

  constructor(query: NativeQuery, options: RowOptions) {
    this.#query = query;
    this.#options = options;
  }

  /** Works for a few milliseconds at most. Returns whether it has finished. */
  advance(): boolean {
    for (let runs = 0; runs < RUNS_PER_TURN; runs++) {
      if (this.#builder && this.#builder.left > 0) {
        this.#builder.take(this.#query, this.tables.length - 1);
        continue;
      }
      const table = native.queryTable(this.#query, this.tables.length);
      if (table === undefined) return true;
      const { columns, rowsChanged } = table;
      const { rows } = (this.#builder = new RowBuilder(table, this.#options));
      this.tables.push({ columns, rows, rowsChanged, lastInsertRowid: rowidOf(table, this.#options) });
    }
    return false;
  }
}

export function lastOf<R>(tables: Table<unknown>[]): Table<R> {
  const last = tables[tables.length - 1] as Table<R> | undefined;
  return last ?? { columns: [], rows: [], rowsChanged: 0, lastInsertRowid: null };
}
