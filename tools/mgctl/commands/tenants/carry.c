#include "tools/mgctl/commands/tenants/carry.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "tools/mgctl/commands/tenants/snapshot.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"

static json_t *
ask(const struct carry *carry, struct target *node, const char *method, struct mgc_outcome *outcome)
{
	return admin_try(node, &(struct admin_call){ .method = method }, outcome,
	    "/admin/archive/%s", carry->id);
}

/* Chooses the oldest base that fits the new node's room with all that follows it. */
static bool
begin(struct carry *carry, const json_t *files, struct mgc_outcome *outcome)
{
	json_auto_t *cleared = ask(carry, carry->to, "DELETE", outcome);
	json_auto_t *there = cleared != NULL ? ask(carry, carry->to, "GET", outcome) : NULL;
	json_int_t room = member_number(there, "room");

	if (there == NULL)
		return false;
	carry->sent = must(json_object());
	for (size_t i = json_array_size(files); i-- > 0;) {
		const char *name = member_text(json_array_get(files, i), "name");

		if ((room -= member_number(json_array_get(files, i), "size")) < 0)
			break;
		if (strstr(name, ".base") != NULL)
			snprintf(carry->oldest, sizeof carry->oldest, "%s", name);
	}
	if (room >= 0)
		return true;
	if (carry->oldest[0] == '\0')
		admin_fail(outcome, "the new node has no room for it");
	else
		report_note("the new node has room for only the latest part of the history");
	return carry->oldest[0] != '\0';
}

static bool
send_file(struct carry *carry, const char *name, struct mgc_outcome *outcome)
{
	MG_AUTO_FD fd = snapshot_temporary();
	json_auto_t *fetched = NULL, *sent = NULL;
	struct route route;
	off_t size;

	if (fd == -1) {
		admin_fail(outcome, "could not use a file in $TMPDIR: %s", strerror(errno));
		return false;
	}
	snprintf(route.text, sizeof route.text, "/admin/archive/%s/%.64s", carry->id,
	    path_escape(name).text);
	fetched = admin_try(carry->from,
	    &(struct admin_call){ "GET", NULL, MGC_DOWNLOAD, fd, .label = "Fetching history" },
	    outcome, "%s", route.text);
	size = lseek(fd, 0, SEEK_END);
	if (fetched != NULL && lseek(fd, 0, SEEK_SET) == 0)
		sent = admin_try(carry->to,
		    &(struct admin_call){
			"POST", NULL, MGC_UPLOAD, fd, .label = "Sending history" },
		    outcome, "%s", route.text);
	return sent != NULL && json_object_set_new(carry->sent, name, json_integer(size)) == 0;
}

/* The newest go first. A file that has expired meanwhile takes the older ones with it. */
static bool
send_files(struct carry *carry, const json_t *files, struct mgc_outcome *outcome)
{
	for (size_t i = json_array_size(files); i-- > 0;) {
		const json_t *file = json_array_get(files, i);
		const char *name = member_text(file, "name");

		if (strcmp(name, carry->oldest) < 0)
			break;
		if (member_number(carry->sent, name) != member_number(file, "size") &&
		    !send_file(carry, name, outcome))
			return outcome->http_status == 404;
	}
	return true;
}

static void
give_up(struct carry *carry, const struct mgc_outcome *outcome)
{
	carry->over = true;
	report_note("the tenant's history stays behind: %s", outcome->message);
}

/* An old node of an earlier version, or whose archive is off, has none. */
void
carry_files(struct carry *carry)
{
	struct mgc_outcome outcome = { 0 };
	json_auto_t *listing = carry->over ? NULL : ask(carry, carry->from, "GET", &outcome);
	const json_t *files = json_object_get(listing, "files");

	if (carry->over || outcome.http_status == 404 || outcome.http_status == 409 ||
	    (listing != NULL && json_array_size(files) == 0))
		return;
	if (listing == NULL || (carry->sent == NULL && !begin(carry, files, &outcome)) ||
	    !send_files(carry, files, &outcome))
		give_up(carry, &outcome);
}

void
carry_finish(struct carry *carry)
{
	struct mgc_outcome outcome;
	json_auto_t *answer = NULL;

	carry_files(carry);
	if (carry->over || carry->sent == NULL)
		return;
	answer = ask(carry, carry->to, "POST", &outcome);
	if (answer == NULL) {
		give_up(carry, &outcome);
		return;
	}
	json_decref(carry->sent);
	carry->sent = NULL;
}

void
carry_free(struct carry *carry)
{
	if (carry->sent != NULL)
		json_decref(ask(carry, carry->to, "DELETE", &(struct mgc_outcome){ 0 }));
	json_decref(carry->sent);
}
