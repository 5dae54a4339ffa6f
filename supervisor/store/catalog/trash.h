/* supervisor/store/catalog/trash.h: the folders of dropped and replaced databases, kept for a
 * day. Each is trash/TIME.WHY.TENANT.ID, so its name alone says when it goes. */
#pragma once
#include "supervisor/store/catalog/change.h"
#include "supervisor/store/catalog/folder.h"

#define TRASH_DIRECTORY "trash"
#define TRASH_KEEP_MS (INT64_C(24) * 60 * 60 * 1000)

/* Removes what is due, from now on. Start-up recovery must have run: it reads the trash. */
bool trash_open(struct catalog *, struct mg_error *);

struct path trash_for_dropped(const char *name, const struct mg_id *tenant);
struct path trash_for_replaced(const char *name);
/* Whether this name in the trash is that of a dropped tenant, and then of which. */
bool trash_is_dropped(const char *entry, char name[MG_NAME_SIZE], struct mg_id *tenant);

/* Moves the tenant's folder there, durably. If it is missing, makes an empty one there. Blocks. */
bool trash_put(const char *name, const char *kept, struct mg_error *);
/* Puts the tenant's folder there and the staged one in its place. After a crash, calling it again
 * does what is left to do. Blocks. */
bool trash_replace(const char *name, const char *staged, const char *kept, struct mg_error *);
