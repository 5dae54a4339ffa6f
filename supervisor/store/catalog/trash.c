#include "supervisor/store/catalog/trash.h"

#include <stdio.h>
#include <sys/param.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "supervisor/base/log.h"
#include "supervisor/base/timer.h"
#include "supervisor/store/catalog/private.h"

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"
#define DROPPED ".dropped."
#define REPLACED ".replaced."
/* Looking this often also copes with a clock that was set, and with what came in meanwhile. */
#define LONGEST_WAIT_S 3600

static struct path
name_entry(const char *why, const char *name, const struct mg_id *id)
{
	char stamp[sizeof "20270102T030405Z"];
	time_t now = time(NULL);
	struct path path;

	strftime(stamp, sizeof stamp, TIME_FORMAT, gmtime_r(&now, &(struct tm){ 0 }));
	snprintf(path.text, sizeof path.text, TRASH_DIRECTORY "/%s%s%s.%s", stamp, why, name,
	    mg_id_format(id).text);
	return path;
}

struct path
trash_for_dropped(const char *name, const struct mg_id *tenant)
{
	return name_entry(DROPPED, name, tenant);
}

struct path
trash_for_replaced(const char *name)
{
	struct mg_id unique = mg_id_random();

	return name_entry(REPLACED, name, &unique);
}

bool
trash_is_dropped(const char *entry, char name[MG_NAME_SIZE], struct mg_id *tenant)
{
	struct mg_id_text id;

	_Static_assert(MG_NAME_SIZE == 64, "the width below is one less");
	return sscanf(entry, "%*[^.]" DROPPED "%63[^.].%32s", name, id.text) == 2 &&
	    mg_id_parse(id.text, strlen(id.text), tenant);
}

bool
trash_put(const char *name, const char *kept, struct mg_error *error)
{
	struct path folder = folder_of(name);

	if (!folder_make(TRASH_DIRECTORY, error) || !folder_sync(".", error))
		return false;
	if (folder_exists(folder.text))
		return folder_move(folder.text, kept, error);
	return folder_sync(MG_DIR_TENANTS, error) && folder_make(kept, error) &&
	    folder_sync(TRASH_DIRECTORY, error);
}

bool
trash_replace(const char *name, const char *staged, const char *kept, struct mg_error *error)
{
	if (!folder_exists(staged))
		return true;
	if (!folder_exists(kept) && !trash_put(name, kept, error))
		return false;
	if (mg_fault("restore-between-moves"))
		return mg_fail(error, MG_QUERY_FAILED, "could not move %s", staged);
	return folder_move(staged, folder_of(name).text, error);
}

static bool
remove_if_due(void *arg, const char *entry, struct mg_error *error)
{
	struct catalog *catalog = arg;
	struct tm when = { 0 };
	const char *rest = strptime(entry, TIME_FORMAT, &when);
	time_t left_s;

	(void)error;
	if (rest == NULL || *rest != '.')
		return true;
	left_s = timegm(&when) + TRASH_KEEP_MS / 1000 + 1 - time(NULL);
	if (left_s > 0) {
		catalog->trash_wait_s = MIN(catalog->trash_wait_s, left_s);
		return true;
	}
	folder_remove(path_join(TRASH_DIRECTORY, entry).text);
	log_event("trash-removed", "path=" TRASH_DIRECTORY "/%s", entry);
	return true;
}

static void
sweep(struct task *task)
{
	struct catalog *catalog = CONTAINER_OF(task, struct catalog, trash_sweep);
	struct mg_error error;

	catalog->trash_wait_s = LONGEST_WAIT_S;
	if (!folder_each(TRASH_DIRECTORY, remove_if_due, catalog, &error))
		log_event("remove-failed", "%s", error.message);
}

static void
swept(struct task *task)
{
	struct catalog *catalog = CONTAINER_OF(task, struct catalog, trash_sweep);

	timer_after_ms(catalog->trash_timer, catalog->trash_wait_s * 1000);
}

EVENT_CALLBACK(start_sweep, arg)
{
	struct catalog *catalog = arg;

	catalog->trash_sweep = (struct task){ .work = sweep, .done = swept };
	catalog_sweep(catalog, &catalog->trash_sweep);
}

bool
trash_open(struct catalog *catalog, struct mg_error *error)
{
	if ((catalog->trash_timer = evtimer_new(catalog->uses.base, start_sweep, catalog)) == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	start_sweep(-1, 0, catalog);
	return true;
}
