/* Counts rows: see protocol/sqlite/rows.h. The build includes this twice in sqlite3.c, before and
 * after the bytecode engine. In between, the engine's calls of the b-tree layer also count, by the
 * instruction (pOp) that makes them. They do nothing else that they did not do before. */
#ifndef MG_COUNTED
#include "protocol/sqlite/rows.h"

_Thread_local struct mg_rows mg_sqlite_rows;

/* Not the schema, nor a table that a statement makes for itself, as for DISTINCT or IN. */
#define MG_STORED(cursor) \
	(!((cursor)->pBt->openFlags & BTREE_SINGLE) && (cursor)->pgnoRoot != SCHEMA_ROOT)
#define MG_COUNTED(kind, rows, call) \
	({ \
		int mg_result = call; \
		if (mg_result == SQLITE_OK) \
			mg_sqlite_rows.kind += (rows); \
		mg_result; \
	})
#define MG_IS(name) (pOp->opcode == OP_##name)
/* The other searches belong to a write: for a conflict, or for a row that was read before. */
#define MG_SEARCHES \
	(MG_IS(SeekRowid) || MG_IS(SeekGE) || MG_IS(SeekGT) || MG_IS(SeekLE) || MG_IS(SeekLT) || \
	    MG_IS(Found) || MG_IS(NotFound))

#define sqlite3BtreeFirst(c, empty) \
	MG_COUNTED(read, MG_IS(Rewind) && !*(empty) && MG_STORED(c), sqlite3BtreeFirst(c, empty))
#define sqlite3BtreeLast(c, empty) \
	MG_COUNTED(read, MG_IS(Last) && !*(empty) && MG_STORED(c), sqlite3BtreeLast(c, empty))
#define sqlite3BtreeNext(c, flags) \
	MG_COUNTED(read, (MG_IS(Next) || MG_IS(SeekScan)) && MG_STORED(c), \
	    sqlite3BtreeNext(c, flags))
#define sqlite3BtreePrevious(c, flags) \
	MG_COUNTED(read, MG_IS(Prev) && MG_STORED(c), sqlite3BtreePrevious(c, flags))
#define sqlite3BtreeTableMoveto(c, ...) \
	MG_COUNTED(read, MG_SEARCHES && MG_STORED(c), sqlite3BtreeTableMoveto(c, __VA_ARGS__))
#define sqlite3BtreeIndexMoveto(c, ...) \
	MG_COUNTED(read, MG_SEARCHES && MG_STORED(c), sqlite3BtreeIndexMoveto(c, __VA_ARGS__))
#define sqlite3BtreeCount(db, c, count) \
	MG_COUNTED(read, MG_STORED(c) ? *(count) : 0, sqlite3BtreeCount(db, c, count))

/* NCHANGE marks a table's row, as against an index's. CREATE TABLE AS inserts with no flag. */
#define sqlite3BtreeInsert(c, ...) \
	MG_COUNTED(written, \
	    ((pOp->p5 & OPFLAG_NCHANGE) || (MG_IS(Insert) && pOp->p5 == 0)) && MG_STORED(c), \
	    sqlite3BtreeInsert(c, __VA_ARGS__))
#define sqlite3BtreeDelete(c, flags) \
	MG_COUNTED(written, MG_IS(Delete) && (pOp->p2 & OPFLAG_NCHANGE) && MG_STORED(c), \
	    sqlite3BtreeDelete(c, flags))
#define sqlite3BtreeClearTable(tree, root, count) \
	MG_COUNTED(written, MG_IS(Clear) && pOp->p3 != 0 ? *(i64 *)(count) : 0, \
	    sqlite3BtreeClearTable(tree, root, count))
#else
#undef sqlite3BtreeFirst
#undef sqlite3BtreeLast
#undef sqlite3BtreeNext
#undef sqlite3BtreePrevious
#undef sqlite3BtreeTableMoveto
#undef sqlite3BtreeIndexMoveto
#undef sqlite3BtreeCount
#undef sqlite3BtreeInsert
#undef sqlite3BtreeDelete
#undef sqlite3BtreeClearTable
#endif
