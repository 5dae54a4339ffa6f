/* The token and user commands. */
#include <bsd/readpassphrase.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "protocol/text/rules.h"
#include "protocol/text/text.h"
#include "tools/mgctl/commands/areas.h"
#include "tools/mgctl/commands/tenants/tenants.h"
#include "tools/mgctl/frame/help.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"

#define PASSWORD_SIZE 1028 /* a byte-order mark, the longest password and a NUL */
#define TOKEN_PREFIX "mg_"
#define SHORTEST_ID_PREFIX 4
#define CHECK_RULES_MS 2000

static void
add_number(json_t *body, const struct call *call, const char *option, const char *key)
{
	if (call_has(call, option))
		json_object_set_new(body, key, must(json_integer(call_number(call, option, 0))));
}

static bool
add_text(json_t *body, const char *key, const char *text)
{
	return text == NULL || json_object_set_new(body, key, json_string(text)) == 0;
}

static bool
add_list(json_t *body, const struct call *call, const char *option)
{
	json_t *list = NULL;
	size_t cursor = 0;

	for (const char *text; (text = call_next(call, option, &cursor)) != NULL;) {
		if (list == NULL)
			json_object_set_new(body, option, list = must(json_array()));
		if (json_array_append_new(list, json_string(text)) != 0)
			return false;
	}
	return true;
}

/* Returns NULL after complaining of wrong usage. */
static json_t *
read_terms(const struct call *call, const char *name)
{
	json_t *body;

	if (call_has(call, "tenant") == call_has(call, "all-tenants")) {
		call_misuse(call, "give either --tenant or --all-tenants");
		return NULL;
	}
	body = must(json_pack("{s:b}", "all_tenants", call_has(call, "all-tenants")));
	add_number(body, call, "expires", "expires_in_ms");
	add_number(body, call, "max-timeout", "max_timeout_ms");
	add_number(body, call, "max-output-rows", "max_output_rows");
	add_number(body, call, "max-output-size", "max_output_bytes");
	add_number(body, call, "max-running", "max_running");
	if (add_text(body, "name", name) && add_text(body, "tenant", call_text(call, "tenant")) &&
	    add_text(body, "role", call_text(call, "role")) && add_list(body, call, "allow") &&
	    add_list(body, call, "deny"))
		return body;
	json_decref(body);
	call_misuse(call, "names must be UTF-8");
	return NULL;
}

/* The command's first word says whose list it is. */
static int
run_list(const struct call *call)
{
	static const struct field columns[] = { { "ID", "id", FIELD_PLAIN },
		{ "NAME", "name", FIELD_PLAIN }, { "TENANT", "tenant", FIELD_PLAIN },
		{ "ROLE", "role", FIELD_PLAIN }, { "CREATED", "created_at_ms", FIELD_TIME },
		{ "EXPIRES", "expires_at_ms", FIELD_TIME },
		{ "MAX-TIMEOUT", "max_timeout_ms", FIELD_DURATION },
		{ "MAX-ROWS", "max_output_rows", FIELD_PLAIN },
		{ "MAX-SIZE", "max_output_bytes", FIELD_SIZE },
		{ "MAX-RUNNING", "max_running", FIELD_PLAIN }, { "ALLOW", "allow", FIELD_PLAIN },
		{ "DENY", "deny", FIELD_PLAIN }, { 0 } };
	const char *tenant = call_text(call, "tenant");
	bool users = command_in_group(call->command, "user");
	struct route route;

	snprintf(route.text, sizeof route.text, "/admin/%s%s%s", users ? "users" : "tokens",
	    tenant != NULL ? "?tenant=" : "", tenant != NULL ? path_escape(tenant).text : "");
	return admin_list(call, route.text, users ? columns + 1 : columns);
}

static const char missing_sql[] =
    "SELECT * FROM (SELECT value ->> 0 AS rule, value ->> 1 AS allows,"
    " (SELECT max(value ->> 3 COLLATE NOCASE IN ('', name)) FROM pragma_table_xinfo(value ->> 2))"
    " AS found FROM json_each(?)) WHERE found IS NOT 1";

/* Each rule as [its text, whether it allows, table, column]. */
static json_t *
split_rules(const struct call *call)
{
	json_t *list = must(json_array());
	MG_AUTO_BUFFER rules = { 0 };
	struct mg_rule rule;

	for (int allows = 0; allows < 2; allows++) {
		size_t cursor = 0;

		for (const char *text;
		     (text = call_next(call, allows ? "allow" : "deny", &cursor)) != NULL;)
			mg_rules_add(&rules, allows, text, &(struct mg_error){ 0 });
	}
	for (const char *rest = rules.data; rest != NULL && mg_rules_next(&rest, &rule);)
		json_array_append_new(list,
		    json_pack(
			"[s%bss]", rule.text, rule.length, rule.allows, rule.table, rule.column));
	return list;
}

/* Only a warning, since a migration may yet make the table. A caller who may not query gets none.
 */
static void
warn_of_missing(const struct call *call, struct target *target)
{
	const char *tenant = call_text(call, "tenant");
	json_auto_t *rules = split_rules(call), *rows = NULL;
	MG_AUTO_BUFFER text = { 0 };
	struct mgc_outcome outcome;
	json_t *row;
	size_t i;

	if (tenant == NULL || json_array_size(rules) == 0)
		return;
	mg_json_append(&text, rules, 0);
	rows = admin_try(target,
	    &(struct admin_call){ .method = "POST",
		.body = must(json_pack("{ss s[s%] si sb}", "sql", missing_sql, "params", text.data,
		    text.length, "timeout_ms", CHECK_RULES_MS, "read_only", true)) },
	    &outcome, "%s",
	    target_names_tenant(target->name, tenant) ? "/sql"
						      : admin_route("/t/", tenant, "/sql").text);
	json_array_foreach(rows, i, row) {
		bool allows = json_integer_value(json_object_get(row, "allows")) != 0;
		bool has_table = !json_is_null(json_object_get(row, "found"));
		const char *effect = has_table ? "may not use that table" : "can run no query";

		report_note("warning: --%s %s: tenant %s has no such %s; until it has, %s%s",
		    allows ? "allow" : "deny", member_text(row, "rule"), tenant,
		    has_table ? "column" : "table",
		    allows ? "the rule allows nothing" : "the credential ", allows ? "" : effect);
	}
}

/* Takes the body. */
static int
post(const struct call *call, const char *path, json_t *body,
    void (*say)(const struct call *, const json_t *))
{
	struct target target;

	if (admin_change_at(&target, call, "POST", path, body, say))
		warn_of_missing(call, &target);
	return target_close(&target);
}

static void
say_token(const struct call *call, const json_t *answer)
{
	(void)call;
	print_line("%s", member_text(answer, "token"));
}

static int
run_token_create(const struct call *call)
{
	json_t *body = read_terms(call, call_text(call, "name"));

	return body != NULL ? post(call, "/admin/tokens", body, say_token) : EXIT_USAGE;
}

static bool
token_matches(const json_t *token, const char *given)
{
	size_t length = strlen(given);

	return (length > 0 && strcmp(member_text(token, "name"), given) == 0) ||
	    (length >= SHORTEST_ID_PREFIX &&
		strncasecmp(member_text(token, "id"), given, length) == 0);
}

static bool
search_token(struct target *target, const char *given, struct mg_id *id)
{
	json_t *tokens = target_request(target, "GET", NULL, "/admin/tokens"), *token;
	size_t i, matches = 0;

	if (tokens == NULL)
		return false;
	json_array_foreach(tokens, i, token) {
		const char *text = member_text(token, "id");

		matches += token_matches(token, given) && mg_id_parse(text, strlen(text), id);
	}
	json_decref(tokens);
	if (matches == 0)
		target->exit_code = report_error("no such token: %s", given);
	else if (matches > 1)
		target->exit_code = report_error(
		    "\"%s\" fits %zu tokens; give an id from token list", given, matches);
	return matches == 1;
}

/* A token spells out its id, so its secret part need not be sent anywhere. */
static bool
spells_id(const char *given, struct mg_id *id)
{
	if (strncmp(given, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) == 0)
		given += strlen(TOKEN_PREFIX);
	return mg_id_parse(given, strcspn(given, "_"), id);
}

static int
run_token_revoke(const struct call *call)
{
	struct mgc_outcome outcome;
	struct target target;
	json_auto_t *answer = NULL;
	struct mg_id id;

	if (!target_open(&target, call->args[0], NULL, TARGET_EXISTING) ||
	    !(spells_id(call->args[1], &id) || search_token(&target, call->args[1], &id)))
		return target_close(&target);
	answer = admin_try(&target, &(struct admin_call){ .method = "DELETE" }, &outcome,
	    "/admin/tokens/%s", mg_id_format(&id).text);
	if (answer == NULL)
		admin_report(&target, &outcome, true);
	else if (call_has(call, "json"))
		show_json(answer);
	else
		print_line("Revoked token %s", member_text(answer, "id"));
	return target_close(&target);
}

/* Returns what went wrong, or NULL. Only on the controlling terminal is the echo turned off. */
static const char *
prompt_twice(char password[PASSWORD_SIZE])
{
	char again[PASSWORD_SIZE];
	const char *problem = NULL;

	if (readpassphrase("Password: ", password, PASSWORD_SIZE, RPP_REQUIRE_TTY) == NULL ||
	    readpassphrase("Again: ", again, sizeof again, RPP_REQUIRE_TTY) == NULL)
		problem = "could not ask on /dev/tty; pipe the password to standard input";
	else if (strcmp(password, again) != 0)
		problem = "the passwords differ";
	explicit_bzero(again, sizeof again);
	return problem;
}

/* The first line of standard input, without a byte-order mark. */
static const char *
read_password(char password[PASSWORD_SIZE])
{
	size_t length = 0, mark;

	for (int byte; (byte = getchar()) != EOF && byte != '\r' && byte != '\n';) {
		if (byte == '\0')
			return "the password holds NUL bytes, as UTF-16 does; save it as UTF-8 text";
		if (length + 1 == PASSWORD_SIZE)
			return "the password is too long: it must be 1 to 1024 bytes";
		password[length++] = (char)byte;
	}
	mark = mg_bom_length(password, length);
	memmove(password, password + mark, length - mark + 1);
	if (length > mark &&
	    (isblank((unsigned char)*password) ||
		isblank((unsigned char)password[length - mark - 1])))
		return "the password begins or ends with a space; remove that, or type it at the prompt";
	return NULL;
}

/* Adds "password" to the body, or says why not. */
static bool
add_password(json_t *body)
{
	char password[PASSWORD_SIZE] = "";
	const char *problem = NULL;

	if (isatty(STDIN_FILENO))
		problem = prompt_twice(password);
	else
		problem = read_password(password);
	if (problem == NULL && password[0] == '\0')
		problem = "no password: type it at the prompt, or send it on standard input";
	else if (problem == NULL && !add_text(body, "password", password))
		problem = "a password must be UTF-8";
	explicit_bzero(password, sizeof password);
	if (problem != NULL)
		report_note("%s", problem);
	return problem == NULL;
}

static int
send_password(const struct call *call, const char *path, json_t *body,
    void (*say)(const struct call *, const json_t *))
{
	if (add_password(body))
		return post(call, path, body, say);
	json_decref(body);
	return EXIT_FAILED;
}

static void
say_created(const struct call *call, const json_t *answer)
{
	print_line("Created user %s with role %s", call->args[1], member_text(answer, "role"));
}

static int
run_user_create(const struct call *call)
{
	json_t *body = read_terms(call, call->args[1]);

	return body != NULL ? send_password(call, "/admin/users", body, say_created) : EXIT_USAGE;
}

static void
say_changed(const struct call *call, const json_t *answer)
{
	(void)answer;
	print_line("Changed the password of user %s", call->args[1]);
}

static int
run_user_passwd(const struct call *call)
{
	return send_password(call, admin_route("/admin/users/", call->args[1], "/password").text,
	    must(json_object()), say_changed);
}

static void
say_dropped(const struct call *call, const json_t *answer)
{
	(void)answer;
	print_line("Dropped user %s", call->args[1]);
}

static int
run_user_drop(const struct call *call)
{
	return admin_change(call, "DELETE", admin_route("/admin/users/", call->args[1], "").text,
	    NULL, say_dropped);
}

/* clang-format off */
#define OPTIONS_OF_TERMS \
	{ "tenant", OPTION_TEXT, "NAME", .help = "For this tenant" }, \
	{ "all-tenants", OPTION_FLAG, .help = "For every tenant" }, \
	{ "role", OPTION_CHOICE, "read|data|write|monitor|provision|admin", .help = "What it may do; write if not given" }, \
	{ "allow", OPTION_TEXT, "TABLE[.COLUMN]", .help = "Let it use only these", .repeats = true }, \
	{ "deny", OPTION_TEXT, "TABLE[.COLUMN]", .help = "Keep it from these", .repeats = true }, \
	{ "expires", OPTION_DURATION, "DURATION", .help = "End it after this long" }, \
	{ "max-timeout", OPTION_DURATION, "DURATION", .help = "The longest that a query may take" }, \
	{ "max-output-rows", OPTION_NUMBER, "N", .help = "The most rows that a query may return" }, \
	{ "max-output-size", OPTION_SIZE, "SIZE", .help = "The largest result that a query may return" }, \
	{ "max-running", OPTION_NUMBER, "N", .help = "The most queries that run at once on a tenant" }, \
	OPTION_JSON
#define OPTIONS_OF_LIST { "tenant", OPTION_TEXT, "NAME", .help = "Only this tenant's" }, OPTION_JSON
/* clang-format on */

#define PASSWORD_DETAILS "The password is asked for, or is the first line of standard input."

const struct command credential_commands[] = {
	{
	    .words = "token create",
	    .arguments = "TARGET",
	    .summary = "Make a bearer token, and print it this once",
	    .details =
		"Tokens of one name, tenant and rules are one owner: to rotate one, make the next with "
		"the same name, then revoke the first.",
	    .options =
		OPTIONS({ "name", OPTION_TEXT, "NAME", .help = "For logs, and for rotation" },
		    OPTIONS_OF_TERMS),
	    .examples = EXAMPLES("mgctl token create ./data --tenant acme --name web",
		"mgctl token create ./data --tenant acme --role read --expires 1h --max-timeout 2s",
		"mgctl token create ./data --tenant acme --role data --deny users.password_hash"),
	    .run = run_token_create,
	},
	{
	    .words = "token list",
	    .arguments = "TARGET",
	    .summary = "List tokens; one with no tenant is for all",
	    .options = OPTIONS(OPTIONS_OF_LIST),
	    .examples = EXAMPLES("mgctl token list ./data --tenant acme"),
	    .run = run_list,
	},
	{
	    .words = "token revoke",
	    .arguments = "TARGET ID",
	    .summary = "Revoke a token, ending its queries and sessions",
	    .details =
		"ID is its id, the token itself, or a name or start of an id that fits one token.",
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl token revoke ./data 5f0c9e1b"),
	    .run = run_token_revoke,
	},
	{
	    .words = "user create",
	    .arguments = "TARGET NAME",
	    .summary = "Make a user for Basic authentication",
	    .details = PASSWORD_DETAILS,
	    .options = OPTIONS(OPTIONS_OF_TERMS),
	    .examples = EXAMPLES("mgctl user create ./data reports --tenant acme --role read"),
	    .run = run_user_create,
	},
	{
	    .words = "user list",
	    .arguments = "TARGET",
	    .summary = "List users; one with no tenant is for all",
	    .options = OPTIONS(OPTIONS_OF_LIST),
	    .examples = EXAMPLES("mgctl user list ./data"),
	    .run = run_list,
	},
	{
	    .words = "user passwd",
	    .arguments = "TARGET NAME",
	    .summary = "Change a user's password, ending its queries and sessions",
	    .details = PASSWORD_DETAILS,
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl user passwd ./data reports"),
	    .run = run_user_passwd,
	},
	{
	    .words = "user drop",
	    .arguments = "TARGET NAME",
	    .summary = "Remove a user, ending its queries and sessions",
	    .options = OPTIONS(OPTION_JSON),
	    .examples = EXAMPLES("mgctl user drop ./data reports"),
	    .run = run_user_drop,
	},
	{ 0 },
};
