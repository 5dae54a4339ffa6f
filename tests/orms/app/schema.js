// $VERSION picks a stage in the schema's life.
import { blob, index, integer, sqliteTable, text } from "drizzle-orm/sqlite-core";

const version = Number(process.env.VERSION ?? 1);

export const users = sqliteTable("users", {
  id: integer().primaryKey({ autoIncrement: version >= 2 }),
  name: version >= 3 ? text().notNull().default("") : text(),
});

export const posts = sqliteTable(
  "posts",
  {
    id: integer().primaryKey({ autoIncrement: true }),
    author: integer().references(() => users.id, { onDelete: "cascade" }),
    at: integer({ mode: "timestamp" }),
    image: blob({ mode: "buffer" }),
  },
  (table) => [index("by_author").on(table.author)],
);
