/* Reads a tenant's history with no server: history ROOT TENANT_ID [EPOCH FILE]...
 * It rebuilds each epoch into its file. With none, it checks every file and prints the reach. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/system/file.h"
#include "supervisor/store/archive/reach.h"
#include "supervisor/store/archive/rebuild.h"

static bool
rebuild(const struct archive_source *source, const char *epoch, const char *path,
    struct mg_error *error)
{
	MG_AUTO_FD fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct archive_rebuild job = { .epoch = strtoull(epoch, NULL, 10), .fd = fd };

	return fd != -1 ? archive_rebuild(source, &job, error) : mg_fail_errno(error, "%s", path);
}

static bool
describe(const struct archive_source *source, struct mg_error *error)
{
	struct archive_reach reach;

	if (!archive_check(source, &(struct archive_rebuild){ 0 }, error) ||
	    !archive_reach(source, &reach, error))
		return false;
	printf("{\"oldest\":%" PRIu64 ",\"newest\":%" PRIu64 ",\"bytes\":%" PRId64
	       ",\"bases\":%d,\"gaps\":[",
	    reach.oldest, reach.newest, reach.bytes, reach.bases);
	for (int i = 0; i < reach.gap_count; i++)
		printf("%s[%" PRIu64 ",%" PRIu64 "]", i > 0 ? "," : "", reach.gaps[i].after,
		    reach.gaps[i].before);
	puts("]}");
	return true;
}

int
main(int argc, char **argv)
{
	struct archive_source source;
	struct mg_error error;
	struct mg_id tenant;
	bool ok;

	if (argc < 3 || argc % 2 == 0 || !mg_id_parse(argv[2], strlen(argv[2]), &tenant))
		return 2;
	source = archive_in_folder(argv[1], &tenant);
	ok = argc > 3 || describe(&source, &error);
	for (int i = 3; ok && i < argc; i += 2)
		ok = rebuild(&source, argv[i], argv[i + 1], &error);
	if (!ok)
		fprintf(stderr, "%s\n", error.message);
	return !ok;
}
