/* supervisor/store/catalog/private.h: the catalog's state, for the files of this folder. */
#pragma once
#include "supervisor/store/catalog/catalog.h"

TAILQ_HEAD(change_list, change);

struct catalog {
	struct catalog_uses uses;
	sqlite3 *db;
	struct offload *writer;
	struct offload *sweeper;
	struct change_list waiting, writing;
	struct task write;
	struct mg_buffer written; /* for a remote archive: what the last transaction changed */
	struct event *trash_timer;
	struct task trash_sweep;
	time_t trash_wait_s; /* until the next sweep */
	bool busy; /* from taking the waiting changes until the last of them is called back */
	bool closing; /* the threads take no more work, so it is done on the spot */
};
