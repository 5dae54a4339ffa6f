// For each line of hex on standard input: how many rows Apache Arrow's own reader gets from that
// stream, and whether it then fails.
import { readFileSync } from "node:fs";
import { RecordBatchReader } from "apache-arrow";

function read(line) {
  let rows = 0;
  try {
    const bytes = new Uint8Array(Buffer.from(line, "hex"));
    for (const batch of RecordBatchReader.from(bytes)) rows += batch.numRows;
  } catch {
    return [rows, true];
  }
  return [rows, false];
}

console.log(JSON.stringify(readFileSync(0, "utf8").split("\n").map(read)));
