// read_arrow.js FILE...: prints what Apache Arrow's own reader finds in each, as a line of JSON.
import { readFileSync } from "node:fs";
import { DataType, tableFromIPC } from "apache-arrow";

function tagged(value) {
  if (typeof value === "bigint") return { int: String(value) };
  if (typeof value === "number") return { real: Object.is(value, -0) ? "-0" : String(value) };
  if (value instanceof Uint8Array) return { blob: Buffer.from(value).toString("hex") };
  return value;
}

for (const path of process.argv.slice(2)) {
  const table = tableFromIPC(readFileSync(path));
  const fields = table.schema.fields;
  console.log(
    JSON.stringify({
      names: fields.map(({ name }) => name),
      types: fields.map(({ type }) => (DataType.isDenseUnion(type) ? "Union" : String(type))),
      batches: table.batches.length,
      columns: fields.map((_, i) => Array.from(table.getChildAt(i), tagged)),
    }),
  );
}
