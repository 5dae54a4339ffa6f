#include "tools/mgctl/commands/tenants/scan.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/api/id.h"
#include "protocol/system/datadir.h"
#include "tools/mgctl/frame/report.h"

#define MAGIC "SQLite format 3"
#define PAGE_SIZE_OFFSET 16

static const char *const extensions[] = { ".db", ".db3", ".sqlite", ".sqlite3" };

struct header {
	unsigned char bytes[PAGE_SIZE_OFFSET + 2];
};

static struct header
read_header(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct header header = { 0 };

	if (fd != -1) {
		if (read(fd, header.bytes, sizeof header.bytes) != sizeof header.bytes)
			header = (struct header){ 0 };
		close(fd);
	}
	return header;
}

static char *
join(const char *first, const char *middle, const char *last)
{
	char *text;

	return must(asprintf(&text, "%s%s%s", first, middle, last) >= 0 ? text : NULL);
}

bool
scan_is_blank(const char *path)
{
	struct header header = read_header(path);
	char *wal = join(path, "-wal", "");
	struct stat status;
	bool blank = access(wal, F_OK) == -1 && stat(path, &status) == 0 &&
	    status.st_size <= (header.bytes[PAGE_SIZE_OFFSET] << 8);

	free(wal);
	return blank;
}

static bool
is_database(const char *path, const char *extension)
{
	for (size_t i = 0; extension != NULL && i < sizeof extensions / sizeof *extensions; i++)
		if (strcasecmp(extension, extensions[i]) == 0)
			return true;
	return memcmp(read_header(path).bytes, MAGIC, sizeof MAGIC) == 0;
}

/* The path of the entry's database, or NULL. Cuts the entry down to the tenant's name. */
static char *
find_database(const char *directory, char *entry)
{
	char *path = join(directory, "/", entry), *extension = strrchr(entry, '.');
	char *inner = join(path, "/", MG_FILE_DATABASE);
	struct stat status;

	if (access(inner, F_OK) == 0) {
		free(path);
		return inner;
	}
	free(inner);
	if ((stat(path, &status) == 0 && !S_ISREG(status.st_mode)) ||
	    !is_database(path, extension)) {
		free(path);
		return NULL;
	}
	if (extension != NULL)
		*extension = '\0';
	return path;
}

static bool
add_database(json_t *items, json_t *paths, char *name, const char *path)
{
	const char *earlier;

	for (char *c = name; *c != '\0'; c++)
		*c = (char)tolower((unsigned char)*c);
	if (!mg_tenant_name_valid(name)) {
		report_note(
		    "\"%s\" does not give a tenant's name, which is " MG_TENANT_NAME_RULE, path);
		return false;
	}
	if ((earlier = json_string_value(json_object_get(paths, name))) != NULL) {
		report_note("\"%s\" and \"%s\" would both be tenant %s", earlier, path, name);
		return false;
	}
	json_object_set_new(paths, name, must(json_string_nocheck(path)));
	json_array_append_new(items,
	    must(json_pack("{s:s, s:O}", "name", name, "path", json_object_get(paths, name))));
	return true;
}

json_t *
scan_databases(const char *directory)
{
	struct dirent **entries;
	int count = scandir(directory, &entries, NULL, alphasort);
	json_t *items, *paths;
	bool ok = true;

	if (count == -1) {
		report_note("could not read \"%s\": %s", directory, strerror(errno));
		return NULL;
	}
	items = must(json_array());
	paths = must(json_object());
	for (int i = 0; i < count; i++) {
		char *name = entries[i]->d_name;
		char *path = name[0] != '.' ? find_database(directory, name) : NULL;

		ok &= path == NULL || add_database(items, paths, name, path);
		free(path);
		free(entries[i]);
	}
	free(entries);
	json_decref(paths);
	if (ok && json_array_size(items) > 0)
		return items;
	report_note(ok ? "there is no SQLite database in \"%s\""
		       : "nothing in \"%s\" was imported; rename those files, or move them away",
	    directory);
	json_decref(items);
	return NULL;
}
