/* The schema in few words. It is an ordinary query, so it sees only what its caller may. A table
 * takes one row for each 100 columns, so that every row fits a page. */
#include "supervisor/front/mcp/mcp.h"

#define QUOTED(name) \
	"iif(" name " GLOB '[A-Za-z_]*' AND " name " NOT GLOB '*[^A-Za-z0-9_]*', " name \
	", format('\"%w\"', " name "))"

/* clang-format off */
const char mcp_describe_sql[] =
    "WITH t AS MATERIALIZED ("
    "  SELECT name, type, mg_opens(name) AS opens FROM pragma_table_list"
    "  WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'"
    "    AND name NOT GLOB '_mg_*' AND name NOT GLOB '_litestream_*' AND mg_may_read(name)), "
    "c AS MATERIALIZED ("
    "  SELECT t.name AS owner, x.cid, x.name, concat_ws(' ', " QUOTED("x.name") ","
    "    nullif(substr(x.type, 1, 40), ''), iif(x.pk, 'PK', NULL),"
    "    iif(x.\"notnull\", 'NOT NULL', NULL), iif(x.hidden, 'GENERATED', NULL),"
    "    'DEFAULT ' || substr(x.dflt_value, 1, 40),"
    "    (SELECT '-> ' || " QUOTED("f.\"table\"") " || coalesce('.' || f.\"to\", '')"
    "       || iif(f.on_delete = 'CASCADE', ' CASCADE', '')"
    "     FROM pragma_foreign_key_list(t.name) f"
    "     WHERE f.\"from\" = x.name AND mg_may_read(f.\"table\"))) AS text"
    "  FROM t, pragma_table_xinfo(iif(t.opens, t.name, '')) x"
    "  WHERE x.hidden <> 1 AND mg_may_read(t.name, x.name)) "
    "SELECT t.type, t.name,"
    "  coalesce(group_concat(c.text, ', ' ORDER BY c.cid), '(cannot be opened)') AS columns,"
    "  iif(t.type = 'table' AND coalesce(c.cid / 100, 0) = 0, (SELECT group_concat(text, ', ') FROM ("
    "    SELECT iif(i.\"unique\", 'UNIQUE', '') || '('"
    "      || group_concat(coalesce(k.name, 'expression'), ', ' ORDER BY k.seqno) || ')'"
    "      || iif(i.partial, ' partial', '') AS text"
    "    FROM pragma_index_list(t.name) i, pragma_index_info(i.name) k WHERE i.origin <> 'pk'"
    "      AND mg_may_read(i.name) GROUP BY i.name LIMIT 100)), NULL) AS indexes "
    "FROM t LEFT JOIN c ON c.owner = t.name "
    "WHERE (c.cid NOT NULL OR NOT t.opens) AND (instr(lower(t.name), lower(?1))"
    "  OR t.name IN (SELECT owner FROM c WHERE instr(lower(name), lower(?1)))) "
    "GROUP BY t.name, c.cid / 100 ORDER BY t.name, c.cid / 100";
/* clang-format on */
