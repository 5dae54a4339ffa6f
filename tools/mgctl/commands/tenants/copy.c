#include "tools/mgctl/commands/tenants/copy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "protocol/text/buffer.h"
#include "tools/mgctl/commands/tenants/snapshot.h"
#include "tools/mgctl/frame/report.h"

/* In test builds a few writes should fill several pages. */
#ifdef MG_FAULT_POINTS
#define PAGE_RECEIPTS 50
#else
#define PAGE_RECEIPTS 1000
#endif
#define BUSY_ATTEMPTS 600
#define BUSY_PAUSE_US 50000

/* Pages come newest first and go oldest first, so that the new node lists them in their order. */
struct spool {
	FILE *file;
	struct mg_buffer starts; /* an off_t for each page */
};

static bool
fail_spool(struct mgc_outcome *outcome)
{
	admin_fail(outcome, "could not use a file in $TMPDIR: %s", strerror(errno));
	return false;
}

static bool
spool_page(struct spool *spool, const json_t *receipts, struct mgc_outcome *outcome)
{
	json_auto_t *reversed = rows_reversed(receipts);
	off_t start = ftello(spool->file);

	return json_array_size(reversed) == 0 ||
	    (mg_buffer_add(&spool->starts, &start, sizeof start) &&
		json_dumpf(reversed, spool->file, JSON_COMPACT) == 0) ||
	    fail_spool(outcome);
}

static bool
fetch_pages(struct spool *spool, struct target *from, const char *name, int64_t *stamp,
    struct mgc_outcome *outcome)
{
	int64_t after = *stamp, before = INT64_MAX;
	bool ok = true;

	while (ok && before > 0) {
		json_auto_t *page = admin_try(from, &(struct admin_call){ .method = "GET" },
		    outcome,
		    "/t/%s/admin/receipts?packed=true&limit=%d&after=%" PRId64 "&before=%" PRId64,
		    name, PAGE_RECEIPTS, after, before);

		if (before == INT64_MAX)
			*stamp = strtoll(member_text(page, "latest"), NULL, 10);
		before = strtoll(member_text(page, "next"), NULL, 10);
		ok = page != NULL && spool_page(spool, json_object_get(page, "receipts"), outcome);
	}
	return ok;
}

/* The new node answers 503 while its history catches up. */
static bool
send_page(struct target *to, json_t *receipts, struct mgc_outcome *outcome)
{
	for (int attempt = 0; attempt < BUSY_ATTEMPTS; attempt++) {
		json_t *body = must(json_pack("{s:O}", "receipts", receipts));
		json_auto_t *answer =
		    admin_try(to, &(struct admin_call){ .method = "POST", .body = body }, outcome,
			"/admin/receipts");

		if (answer != NULL)
			return true;
		if (outcome->http_status != (int)mg_codes[MG_QUERY_REGISTRY_FULL].http)
			break;
		usleep(BUSY_PAUSE_US);
	}
	return false;
}

static bool
send_pages(const struct spool *spool, struct target *to, struct mgc_outcome *outcome)
{
	const off_t *starts = (const off_t *)spool->starts.data;

	for (size_t i = spool->starts.length / sizeof *starts; i > 0; i--) {
		json_auto_t *receipts = NULL;

		if (fseeko(spool->file, starts[i - 1], SEEK_SET) == -1 ||
		    (receipts = json_loadf(spool->file, JSON_DISABLE_EOF_CHECK, NULL)) == NULL)
			return fail_spool(outcome);
		if (!send_page(to, receipts, outcome))
			return false;
	}
	return true;
}

bool
copy_receipts(struct target *from, struct target *to, const char *name, int64_t *stamp,
    struct mgc_outcome *outcome)
{
	int fd = snapshot_temporary();
	struct spool spool = { 0 };
	bool ok;

	if (fd == -1)
		return fail_spool(outcome);
	spool.file = must(fdopen(fd, "w+"));
	ok = fetch_pages(&spool, from, name, stamp, outcome) && send_pages(&spool, to, outcome);
	fclose(spool.file);
	mg_buffer_free(&spool.starts);
	return ok;
}

json_t *
copy_database(struct target *from, struct target *to, const char *name, const char *path,
    struct mgc_outcome *outcome)
{
	MG_AUTO_FD fd = snapshot_temporary();
	json_auto_t *fetched = NULL;
	json_t *answer = NULL;

	if (fd == -1) {
		fail_spool(outcome);
		return NULL;
	}
	fetched = admin_try(from,
	    &(struct admin_call){ "GET", NULL, MGC_DOWNLOAD, fd, .label = "Fetching" }, outcome,
	    "/admin/tenants/%s/backup", name);
	if (fetched != NULL && (lseek(fd, 0, SEEK_SET) == 0 || fail_spool(outcome)))
		answer = admin_try(to,
		    &(struct admin_call){ "POST", NULL, MGC_UPLOAD, fd, .label = "Sending" },
		    outcome, "%s", path);
	return answer;
}
