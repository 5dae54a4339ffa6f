/* protocol/ipc/upkeep.h: the jobs of MG_OP_UPKEEP. Each has one argument, a struct mg_upkeep. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Each with its name in mgctl ps, and its result. The last three run on a scratch tenant, unopened.
 *   BACKUP   a file: the database as of one moment
 *   CHECK    a JSON object
 *   VACUUM   a JSON object
 *   ADMIT    checks an uploaded file and makes it a tenant's: a struct mg_upkeep_facts, then a
 *            JSON array of warnings
 *   RETIRE   folds the WAL into a database that is about to be replaced: that struct alone;
 *            all zero if it cannot be read
 *   ADVANCE  notes in an admitted or rebuilt file the time of its restore, if any: the same */
#define MG_UPKEEP_ACTIONS(X) \
	X(MG_UPKEEP_BACKUP, "BACKUP") \
	X(MG_UPKEEP_CHECK, "CHECK") \
	X(MG_UPKEEP_VACUUM, "VACUUM") \
	X(MG_UPKEEP_ADMIT, "IMPORT") \
	X(MG_UPKEEP_RETIRE, "RESTORE") \
	X(MG_UPKEEP_ADVANCE, "RESTORE")

#define MG_AS_UPKEEP_ACTION(id, ...) id,
enum mg_upkeep_action {
	MG_UPKEEP_ACTIONS(MG_AS_UPKEEP_ACTION) MG_NUPKEEP_ACTIONS
};

struct mg_upkeep {
	enum mg_upkeep_action action;
	/* ADMIT: so many bytes at the end of the file are its WAL or its journal; one at most. */
	int64_t wal_size, journal_size;
	bool refuse_foreign_keys; /* ADMIT: nobody has said whether they were enforced */
	bool refuse_empty; /* ADMIT: to SQLite a file of no bytes is a database, but it is no backup
	                    */
	bool new_tenant; /* ADMIT: no setting of the tenant that the file is from comes with it */
	uint64_t epoch; /* ADVANCE: that time. One that is still to come becomes the last epoch */
};

struct mg_upkeep_facts {
	uint64_t last_epoch; /* 0 if Mudguard never wrote to it */
	int64_t size; /* as max_db_size counts it */
	bool needs_strings; /* see struct mg_report */
};
