// page_bytes.js FILE: for each page in the file, the length of its rows as JavaScript writes them.
import { readFileSync } from "node:fs";

for (const line of readFileSync(process.argv[2], "utf8").trimEnd().split("\n")) {
  console.log(Buffer.byteLength(JSON.stringify(JSON.parse(line).rows)));
}
