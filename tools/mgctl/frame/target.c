#include "tools/mgctl/frame/target.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/api/json.h"
#include "tools/mgctl/frame/outcome.h"
#include "tools/mgctl/frame/report.h"

static const char *
variable(const char *name)
{
	const char *value = getenv(name);

	return value != NULL && *value != '\0' ? value : NULL;
}

/* The NAME of a URL that ends in /t/NAME, up to any last slash; or NULL. */
static const char *
url_tenant(const char *name)
{
	const char *path =
	    mgc_is_url(name) ? strchr(strstr(name, "://") + strlen("://"), '/') : NULL;
	const char *tenant = NULL;

	for (; path != NULL && (path = strstr(path, "/t/")) != NULL; path++)
		tenant = path + strlen("/t/");
	return tenant != NULL && strlen(tenant) <= strcspn(tenant, "/") + 1 ? tenant : NULL;
}

bool
target_names_tenant(const char *name, const char *tenant)
{
	const char *own = url_tenant(name);

	return own != NULL && strcspn(own, "/") == strlen(tenant) &&
	    strncmp(own, tenant, strlen(tenant)) == 0;
}

struct mgc_options
target_options(const char *name, const char *tenant, enum target_mode mode)
{
	struct mgc_options options = { .tenant = tenant };

	if (tenant != NULL && target_names_tenant(name, tenant))
		options.tenant = NULL;
	/* A token kept in the environment for some server must not change what a directory does. */
	if (mgc_is_url(name)) {
		options.token = variable("MG_TOKEN");
		options.user = variable("MG_USER");
		options.password = variable("MG_PASSWORD");
		options.ca_file = variable("MG_CA_FILE");
	} else {
		options.create = mode == TARGET_CREATE;
		options.no_start = mode == TARGET_RUNNING;
	}
	return options;
}

bool
target_open(struct target *target, const char *name, const char *tenant, enum target_mode mode)
{
	struct mgc_options options = target_options(name, tenant, mode);

	if (options.tenant != NULL && url_tenant(name) != NULL) {
		report_note("the URL names another tenant than \"%s\"", tenant);
		*target = (struct target){ .name = name, .exit_code = EXIT_USAGE };
		return false;
	}
	return target_open_with(target, name, &options);
}

bool
target_open_with(struct target *target, const char *name, const struct mgc_options *options)
{
	struct mgc_outcome outcome;

	*target = (struct target){ .db = mgc_open(name, options, &outcome), .name = name };
	if (target->db == NULL)
		return target_fail(target, &outcome);
	if (mgc_created(target->db))
		report_note("created the data directory \"%s\"", name);
	return true;
}

int
target_close(struct target *target)
{
	mgc_free(target->db);
	target->db = NULL;
	return target->exit_code;
}

bool
target_fail(struct target *target, const struct mgc_outcome *outcome)
{
	outcome_report(outcome);
	target->exit_code = outcome->kind == MGC_USAGE ? EXIT_USAGE
	    : outcome->kind == MGC_CANCELLED           ? EXIT_CANCELLED
						       : EXIT_FAILED;
	return false;
}

json_t *
target_ask(struct mgc_db *db, const struct mgc_call *call, struct mgc_outcome *outcome)
{
	struct mgc_reply reply;
	bool accepted = mgc_call(db, call, &reply, outcome);
	json_t *answer = accepted && call->transfer == MGC_DOWNLOAD
	    ? must(json_object())
	    : mg_json_parse(reply.body, reply.body_length, &(struct mg_error){ 0 });

	if (accepted && answer == NULL)
		*outcome = (struct mgc_outcome){ .kind = MGC_SYSTEM,
			.message = "the server's answer is not JSON" };
	mgc_reply_free(&reply);
	return answer;
}

json_t *
target_call(struct target *target, const struct mgc_call *call)
{
	struct mgc_outcome outcome;
	json_t *answer = target_ask(target->db, call, &outcome);

	if (outcome.kind == MGC_OK)
		return answer;
	target_fail(target, &outcome);
	json_decref(answer);
	return NULL;
}

json_t *
target_request(
    struct target *target, const char *method, json_t *body, const char *path_format, ...)
{
	char *path, *text = body != NULL ? must(json_dumps(body, JSON_COMPACT)) : NULL;
	json_t *answer;
	va_list args;

	va_start(args, path_format);
	path = must(vasprintf(&path, path_format, args) >= 0 ? path : NULL);
	va_end(args);
	answer =
	    target_call(target, &(struct mgc_call){ .method = method, .path = path, .json = text });
	free(path);
	free(text);
	json_decref(body);
	return answer;
}

int
outcome_exit_code(const struct mgc_outcome *outcome)
{
	if (outcome->kind == MGC_OK)
		return EXIT_OK;
	if (outcome->kind == MGC_USAGE)
		return EXIT_USAGE;
	if (outcome->receipt.committed == MGC_COMMITTED_YES)
		return EXIT_PARTIAL;
	if (outcome->receipt.committed == MGC_COMMITTED_UNKNOWN)
		return EXIT_UNKNOWN;
	if (outcome->kind == MGC_TIMEOUT)
		return EXIT_DEADLINE;
	return outcome->kind == MGC_CANCELLED ? EXIT_CANCELLED : EXIT_FAILED;
}

struct path_segment
path_escape(const char *text)
{
	struct path_segment out = { "" };
	size_t length = 0;

	for (const unsigned char *c = (const unsigned char *)text; *c != '\0'; c++) {
		if (length + sizeof "%00" > sizeof out.text) {
			report_note("\"%.32s...\" is too long", text);
			exit(EXIT_USAGE);
		}
		if (*c < 0x80 && (isalnum(*c) || *c == '-' || *c == '_'))
			out.text[length++] = (char)*c;
		else
			length += (size_t)snprintf(out.text + length, sizeof "%00", "%%%02X", *c);
	}
	return out;
}
