/* A worker that says and writes anything, as mgd reads it. The first line's number picks the
 * request. POKES are pairs of an offset and a value.
 *
 *   m TYPE POKES |PAYLOAD   a message; offsets count from its union
 *   f TYPE POKES |PAYLOAD   the same, with the payload in a file
 *   p TYPE POKES |PAYLOAD   the same, in a pipe
 *   d |BYTES                a bare datagram
 *   v PHASE                 an honest move of the state word
 *   r POKES                 publish a receipt
 *   b POKES                 scribble on the block
 *   k POKES                 leave a marker, for reconciliation to find
 *   c, s                    the caller cancels, or asks for the status
 * The worker exits after the last line. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "supervisor/service/cursor.h"
#include "tests/fuzz/rig/rig.h"

#define MAX_STEPS 32
#define SQL "\"sql\": \"\", "

static const struct {
	const char *path, *members;
	bool in_session;
} requests[] = {
	{ "/sql", SQL "\"format\": \"json\"", false },
	{ "/sql", SQL "\"format\": \"typed\"", false },
	{ "/sql", SQL "\"format\": \"arrow-stream\"", false },
	{ "/sql", SQL "\"idempotency_key\": \"k\"", false },
	{ "/sql", SQL "\"format\": \"typed\", \"pagination\": {\"page_size_rows\": 1}", false },
	{ "/sql", SQL "\"format\": \"json\"", true },
	{ "/admin/migrations/apply", "\"keep\": true", false },
};

struct play {
	struct mg_id_text id;
	struct answer answer;
	uint32_t commits_shown;
};

/* As the admin on the socket. */
static void
call(struct answer *answer, const char *method, const char *path, const char *id, const char *rest)
{
	char head[256];

	snprintf(head, sizeof head, "%s %s%s%s HTTP/1.1\r\n", method, path, id, rest);
	rig_send(answer, head, "", 0);
	rig_receive(answer);
}

static void
start(struct play *play, uint64_t choice)
{
	size_t kind = choice % (sizeof requests / sizeof *requests);
	struct mg_id id = mg_id_random();
	struct mg_id_text session = { "" };
	char head[256], body[256];

	play->id = mg_id_format(&id);
	if (requests[kind].in_session) {
		call(&play->answer, "POST", "/sessions", "", "");
		answer_take(&play->answer, "session_id", session.text, sizeof session.text);
	}
	snprintf(head, sizeof head, "POST %s HTTP/1.1\r\n%s: %s\r\n", requests[kind].path,
	    requests[kind].in_session ? MG_HEADER_SESSION : "X-Nothing", session.text);
	snprintf(
	    body, sizeof body, "{\"query_id\": \"%s\", %s}", play->id.text, requests[kind].members);
	rig_send(&play->answer, head, body, strlen(body));
	while (rig.heard.working == NULL)
		rig_wait();
}

/* Returns whether the query has ended. */
static bool
check_status(struct play *play)
{
	struct answer answer;
	struct report report;
	const struct mg_status *status = &report.envelope.status;

	call(&answer, "GET", "/queries/", play->id.text, "");
	if (!control_read(&answer.body, MG_BODY_STATUS, play->id.text, &report)) {
		fprintf(stderr, "%s\n", answer.body.data);
		fuzz_fail(__FILE__, __LINE__, "libmg accepts the status");
	}
	answer_free(&answer);
	REQUIRE(!mg_status_unknown(status));
	REQUIRE(status->receipt.committed_statements >= play->commits_shown);
	play->commits_shown = status->receipt.committed_statements;
	REQUIRE(play->commits_shown == 0 || !mg_id_is_zero(&rig.heard.grant.writer.intent));
	return mg_status_terminal(status);
}

static int
descriptor_of(const struct step *step)
{
	int ends[2];

	if (step->verb == 'p')
		REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
	else
		ends[1] = dup(ends[0] = memfd_create("result", MFD_CLOEXEC));
	REQUIRE(write(ends[1], step->text, step->length) == (ssize_t)step->length);
	close(ends[1]);
	return ends[0];
}

static void
send_message(struct play *play, struct puppet *puppet, const struct step *step)
{
	struct mg_parcel parcel = { .payload = (void *)step->text, .length = step->length };
	struct mg_message message;

	mg_message_init(&message, (uint32_t)step->numbers[0]);
	step_poke(step, 1, &message.done, sizeof message - offsetof(struct mg_message, done));
	if (step->verb != 'm')
		parcel = (struct mg_parcel){ .fds = { descriptor_of(step) }, .nfds = 1 };
	puppet_send(puppet, &message, &parcel);
	mg_parcel_close(&parcel);
	rig.heard.answered = false;
	while (message.type == MG_MSG_WANT_TURN && !rig.heard.answered && !play->answer.complete)
		rig_wait();
}

static void
act(struct play *play, struct puppet *puppet, const struct step *step)
{
	struct mg_marker *marker = &rig.markers[rig.heard.grant.marker];
	struct mg_receipt receipt = { 0 };
	struct answer answer;

	switch (step->verb) {
	case 'm':
	case 'f':
	case 'p':
		send_message(play, puppet, step);
		break;
	case 'd':
		send(puppet->socket, step->text, step->length, MSG_DONTWAIT);
		break;
	case 'v':
		mg_block_move(puppet->block, puppet->job.generation, step->numbers[0] % MG_NSTATES);
		break;
	case 'r':
		step_poke(step, 0, &receipt, sizeof receipt);
		mg_block_publish(puppet->block, &receipt);
		break;
	case 'b':
		step_poke(step, 0, puppet->block, sizeof *puppet->block);
		break;
	case 'k':
		marker->writer = rig.heard.grant.writer;
		step_poke(step, 0, &marker->receipt, sizeof *marker - sizeof marker->writer);
		break;
	case 'c':
		call(&answer, "POST", "/queries/", play->id.text, "/cancel");
		answer_free(&answer);
		break;
	case 's':
		check_status(play);
		break;
	default:
		break;
	}
}

/* mgd gives a query whose worker never began to another. */
static void
exit_at_once(struct puppet *puppet, struct mg_items items)
{
	(void)items;
	puppet_exit(puppet);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	const char *rest = text;
	struct play play = { 0 };
	struct step step = { 0 };

	rig_open();
	memset(rig.markers, 0, sizeof rig.markers);
	rig.on_job = NULL;
	step_next(&rest, &step);
	start(&play, step.numbers[0]);
	for (int i = 0; i < MAX_STEPS && rig.heard.working != NULL && step_next(&rest, &step);
	     i++) {
		act(&play, rig.heard.working, &step);
		rig_settle();
	}
	rig.on_job = exit_at_once;
	if (rig.heard.working != NULL)
		puppet_exit(rig.heard.working);
	rig_receive(&play.answer);
	answer_free(&play.answer);
	while (!check_status(&play))
		rig_wait();
	cursors_drop(rig.server.service.cursors, NULL);
	rig_rest();
	REQUIRE(tenant_find(&rig.server.engine, "default")->holds.spool_bytes == 0);
	free(text);
	return 0;
}
