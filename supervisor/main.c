/* mgd: its command line, and the order in which it starts. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "protocol/sqlite/vfs.h"
#include "protocol/system/datadir.h"
#include "protocol/text/text.h"
#include "supervisor/base/claim.h"
#include "supervisor/base/log.h"
#include "supervisor/embedded.h"
#include "supervisor/front/json/options.h"
#include "supervisor/net/listener.h"
#include "supervisor/net/tls.h"
#include "supervisor/server.h"
#include "supervisor/store/receipts/receipts.h"

#define DEFAULT_ADDRESS "127.0.0.1:8453"
#define EXIT_USAGE 2

static const char usage[] =
    "usage: mgd DATA [--listen HOST:PORT] [--config FILE] [--set KEY=VALUE]...\n"
    "                [--default-query-timeout DURATION] [--check] [--recover]\n"
    "\n"
    "Hosts the SQLite databases in the directory DATA, which is created if it is missing.\n"
    "\n"
    "  --listen HOST:PORT    where to serve HTTP (default " DEFAULT_ADDRESS "; port 0 picks one)\n"
    "  --config FILE         the settings (default DATA/" MG_FILE_CONFIG ", if there is one)\n"
    "  --set KEY=VALUE       one setting, which overrides the file\n"
    "  --default-query-timeout DURATION\n"
    "                        sets default_timeout and max_timeout: no query escapes it\n"
    "  --check               check the settings, print them and exit\n"
    "  --recover             take the place of the node whose archive the settings name\n"
    "  --verify-receipts, --repair-receipts [--json]\n"
    "                        what \"mgctl receipts --verify\" and \"--repair\" run\n"
    "  --embedded            start a private mgd in the background, as clients do\n"
    "  --help, --version\n"
    "\n"
    "SIGTERM lets queries finish for shutdown_grace and then cancels them. SIGHUP reloads.\n";

enum mode {
	MODE_SERVE,
	MODE_EMBEDDED,
	MODE_CHECK,
	MODE_VERIFY,
	MODE_REPAIR
};

struct arguments {
	enum mode mode;
	const char *data, *address;
	char config[PATH_MAX]; /* absolute, since mgd changes directory; empty for none */
	json_t *overrides;
	bool json;
};

/* Reachable until the end, so nothing in it needs freeing. */
static struct server server;

static int
complain(int to, int status, const char *message)
{
	MG_AUTO_BUFFER line = { 0 };

	mg_text_escape(&line, message, strlen(message));
	dprintf(to, "mgd: %s\n", line.length > 0 ? line.data : "out of memory");
	if (status == EXIT_USAGE)
		dprintf(to, "Try \"mgd --help\".\n");
	return status;
}

static bool
add_override(json_t *overrides, const char *assignment, struct mg_error *error)
{
	const char *equals = strchr(assignment, '=');

	if (equals == NULL ||
	    json_object_setn_new(overrides, assignment, (size_t)(equals - assignment),
		mg_json_text(equals + 1)) != 0)
		return mg_fail(
		    error, MG_QUERY_FAILED, "--set takes KEY=VALUE, not \"%s\"", assignment);
	return true;
}

static bool
take_option(struct arguments *arguments, int option, const char *word, struct mg_error *error)
{
	switch (option) {
	case 'l':
		arguments->address = optarg;
		return true;
	case 'c':
		return realpath(optarg, arguments->config) != NULL ||
		    mg_fail_errno(error, "could not read \"%s\"", optarg);
	case 's':
		return add_override(arguments->overrides, optarg, error);
	case 't':
		json_object_set_new(arguments->overrides, "default_timeout", mg_json_text(optarg));
		json_object_set_new(arguments->overrides, "max_timeout", mg_json_text(optarg));
		return true;
	case 'j':
		arguments->json = true;
		return true;
	case 'r':
		server.recover = true;
		return true;
	case 'h':
	case 'v':
		fputs(option == 'h' ? usage : "mgd " MG_VERSION "\n", stdout);
		exit(0);
	case ':':
		return mg_fail(error, MG_QUERY_FAILED, "%s needs a value", word);
	case '?':
		return mg_fail(error, MG_QUERY_FAILED, "unknown option %s", word);
	default:
		arguments->mode = option;
		return true;
	}
}

static bool
parse_arguments(int argc, char **argv, struct arguments *arguments, struct mg_error *error)
{
	static const struct option options[] = { { "listen", required_argument, NULL, 'l' },
		{ "config", required_argument, NULL, 'c' }, { "set", required_argument, NULL, 's' },
		{ "default-query-timeout", required_argument, NULL, 't' },
		{ "check", no_argument, NULL, MODE_CHECK },
		{ "embedded", no_argument, NULL, MODE_EMBEDDED },
		{ "verify-receipts", no_argument, NULL, MODE_VERIFY },
		{ "repair-receipts", no_argument, NULL, MODE_REPAIR },
		{ "recover", no_argument, NULL, 'r' }, { "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' }, { "version", no_argument, NULL, 'v' }, { 0 } };
	int option;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1)
		if (!take_option(arguments, option, argv[optind - 1], error))
			return false;
	if (optind != argc - 1)
		return mg_fail(error, MG_QUERY_FAILED, "name one data directory");
	arguments->data = argv[optind];
	return true;
}

/* Changes nothing, and works before the directory exists. */
static bool
check(const struct arguments *arguments, struct mg_error *error)
{
	struct addrinfo *address;
	struct tls tls = { 0 };
	json_t *settings, *value;
	const char *name;
	bool ok;

	server.sources.data_fd = open(arguments->data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (server.sources.data_fd == -1 ? errno != ENOENT : fchdir(server.sources.data_fd) == -1)
		return mg_fail_errno(error, "could not open \"%s\"", arguments->data);
	ok = config_load(&server.sources, &server.config, error) &&
	    tls_load(&server.config, &tls, error) &&
	    (address = http_resolve(arguments->address, error)) != NULL;
	tls_free(&tls);
	if (!ok)
		return false;
	freeaddrinfo(address);
	settings = config_describe(&server.config);
	json_object_foreach(settings, name, value)
		printf("%s = %s\n", name, json_string_value(value));
	json_decref(settings);
	return true;
}

static int
check_receipts(const struct arguments *arguments)
{
	bool repair = arguments->mode == MODE_REPAIR;
	struct mg_error error;
	struct claim claim;

	if (!claim_open(&claim, arguments->data, false, &error))
		return complain(STDERR_FILENO, 1, error.message);
	if (repair && claim_take(&claim, arguments->data, true, &error) != CLAIM_HELD)
		return complain(STDERR_FILENO, 1, error.message);
	return receipts_check(claim.data_fd, arguments->data, repair, arguments->json) ? 0 : 1;
}

static void
announce(struct server *ready)
{
	if (ready->service.embedded)
		embedded_ready(&ready->service, ready->sources.data_fd);
	else
		log_event("ready", "url=%s version=%s pid=%d tenants=%d", http_url(ready->http),
		    MG_VERSION, (int)getpid(), tenants_count(&ready->engine));
}

static int
serve(const struct arguments *arguments)
{
	bool embedded = server.service.embedded = arguments->mode == MODE_EMBEDDED, opened;
	int errors = STDERR_FILENO;
	enum claim_result claimed;
	struct mg_error error;
	struct claim claim;

	if ((embedded && !embedded_detach(&error)) ||
	    !claim_open(&claim, arguments->data, !embedded, &error))
		return complain(errors, 1, error.message);
	server.sources.data_fd = claim.data_fd;
	if (!config_load(&server.sources, &server.config, &error))
		return complain(errors, 1, error.message);
	if ((claimed = claim_take(&claim, arguments->data, embedded, &error)) != CLAIM_HELD)
		return claimed == CLAIM_BUSY && embedded ? 0 : complain(errors, 1, error.message);
	if (embedded)
		errors = embedded_begin_log();
	log_start();
	opened =
	    server_open(&server, embedded ? NULL : arguments->address, claim.workers_fd, &error);
	if (opened)
		server_run(&server, announce);
	server_close(&server);
	if (server.halted.code != MG_OK) {
		opened = false;
		error = server.halted;
	}
	if (opened && !embedded)
		log_event("stopped", "pid=%d", (int)getpid());
	log_stop();
	return opened ? 0 : complain(errors, 1, error.message);
}

/* Whatever started mgd may have ignored or blocked signals, or closed a standard descriptor. */
static void
reset_process(void)
{
	sigset_t none;
	int null;

	while ((null = open("/dev/null", O_RDWR)) != -1 && null <= STDERR_FILENO)
		continue;
	if (null != -1)
		close(null);
	umask(077);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

int
main(int argc, char **argv)
{
	static struct arguments arguments = { .data = "", .address = DEFAULT_ADDRESS };
	struct mg_error error;

	reset_process();
	request_parse_init();
	server.sources.command_line = arguments.overrides = json_object();
	if (sodium_init() == -1 || arguments.overrides == NULL || mg_vfs_register() != SQLITE_OK)
		return complain(STDERR_FILENO, 1, "could not set up libsodium, jansson and SQLite");
	if (!parse_arguments(argc, argv, &arguments, &error))
		return complain(STDERR_FILENO, EXIT_USAGE, error.message);
	server.sources.file = arguments.config[0] != '\0' ? arguments.config : NULL;
	switch (arguments.mode) {
	case MODE_CHECK:
		return check(&arguments, &error) ? 0 : complain(STDERR_FILENO, 1, error.message);
	case MODE_VERIFY:
	case MODE_REPAIR:
		return check_receipts(&arguments);
	default:
		return serve(&arguments);
	}
}
