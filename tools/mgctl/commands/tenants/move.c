/* tenant move. mgctl keeps no state: each run asks both nodes where the move stands, and takes the
 * steps that are left. supervisor/store/catalog/move.h draws them.
 *
 * The new node is always asked first. If the old one is then seen to hold the tenant, any other
 * move that the new node knew of was called off, and what it left there can go. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/api/json.h"
#include "protocol/system/fault.h"
#include "tools/mgctl/commands/tenants/carry.h"
#include "tools/mgctl/commands/tenants/copy.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/show.h"
#include "tools/mgctl/frame/terminal.h"

#define TOKEN_VARIABLE "MG_TO_TOKEN"
#define USAGE_PAGE 1000

struct node {
	struct target target;
	char address[PATH_MAX]; /* as the other node tells it to callers */
	json_t *view; /* its last answer about the tenant; NULL if it has none of that name */
};

struct mover {
	const char *name;
	struct node old, new;
	struct carry history;
	struct mgc_outcome outcome;
	bool asked_to_leave; /* and it may have done so */
};

static bool
in_state(const struct node *node, const char *state)
{
	return strcmp(member_text(node->view, "state"), state) == 0;
}

static bool
holds_tenant(const struct node *node)
{
	return in_state(node, "active") || in_state(node, "suspended") || in_state(node, "leaving");
}

static bool
is_arriving(const struct node *node)
{
	return in_state(node, "expected") || in_state(node, "arrived");
}

static bool
agree_on(const struct mover *mover, const char *key)
{
	const char *text = member_text(mover->old.view, key);

	return text[0] != '\0' && strcmp(text, member_text(mover->new.view, key)) == 0;
}

static bool
refuse(struct mover *mover, const char *why, const char *address)
{
	admin_fail(&mover->outcome, "tenant \"%s\" %s %s", mover->name, why, address);
	return false;
}

/* Takes the answer, which is NULL after a failure. */
static bool
note_view(struct node *node, json_t *answer)
{
	if (answer == NULL)
		return false;
	json_decref(node->view);
	node->view = answer;
	return true;
}

/* Ctrl-C does not give this up, since it may be the reason for it. */
static bool
ask(struct mover *mover, struct node *node, const char *method, const char *path)
{
	json_t *answer = target_ask(
	    node->target.db, &(struct mgc_call){ .method = method, .path = path }, &mover->outcome);

	if (mover->outcome.kind == MGC_OK)
		return note_view(node, answer);
	json_decref(answer);
	return false;
}

static bool
look(struct mover *mover, struct node *node)
{
	json_decref(node->view);
	node->view = NULL;
	return ask(mover, node, "GET", admin_route("/admin/tenants/", mover->name, "/move").text);
}

static bool
look_at_both(struct mover *mover)
{
	if (mover->new.target.db == NULL ||
	    (!look(mover, &mover->new) && mover->outcome.http_status != 404))
		report_note("could not ask the new node, %s", mover->new.address);
	else if (!look(mover, &mover->old))
		report_note("could not ask the old node, %s", mover->old.address);
	else
		return true;
	return false;
}

static struct route
step_route(const struct mover *mover, const char *step, const json_t *move, const json_t *ticket)
{
	struct route route;

	snprintf(route.text, sizeof route.text, "/admin/tenants/%s/move/%s?move=%.32s&ticket=%.32s",
	    mover->name, step, path_escape(member_text(move, "move")).text,
	    path_escape(member_text(ticket, "ticket")).text);
	return route;
}

/* The move is the one that the old node has. Takes the body. */
static bool
take_step(struct mover *mover, struct node *node, const char *step, json_t *body)
{
	char point[sizeof "mgctl-after-finish"];
	const json_t *ticket = node == &mover->old ? mover->new.view : mover->old.view;
	bool ok = note_view(node,
	    admin_try(&node->target, &(struct admin_call){ .method = "POST", .body = body },
		&mover->outcome, "%s", step_route(mover, step, mover->old.view, ticket).text));

	snprintf(point, sizeof point, "mgctl-after-%s", step);
	mg_fault(point);
	return ok;
}

/* Of the move that this node has. */
static bool
abort_on(struct mover *mover, struct node *node)
{
	return ask(mover, node, "POST", step_route(mover, "abort", node->view, NULL).text);
}

static bool
check_room(struct mover *mover)
{
	struct node *new = &mover->new;

	if (new->view == NULL ||
	    (agree_on(mover, "id") && (is_arriving(new) || in_state(new, "moved"))))
		return true;
	if (agree_on(mover, "id") && in_state(new, "left"))
		return refuse(mover, "must first finish its move away from", new->address);
	return refuse(mover,
	    in_state(new, "moved") ? "must first be dropped, as another of that name was once at"
				   : "exists already at",
	    new->address);
}

static bool
leave(struct mover *mover)
{
	bool ok = take_step(mover, &mover->old, "leave",
	    json_pack("{s:o}", "to", mg_json_text(mover->new.address)));

	mover->asked_to_leave = ok || mover->outcome.http_status == 0;
	return ok;
}

static bool
expect(struct mover *mover)
{
	if (is_arriving(&mover->new) && agree_on(mover, "move"))
		return true;
	return (!is_arriving(&mover->new) || abort_on(mover, &mover->new)) &&
	    take_step(mover, &mover->new, "expect",
		json_pack("{s:o, s:O?}", "from", mg_json_text(mover->old.address), "manifest",
		    json_object_get(mover->old.view, "manifest")));
}

/* Most history and receipts go while the tenant still runs. All receipts go before the database, so
 * a node that has a ticket has everything. */
static bool
hand_over(struct mover *mover)
{
	struct target *from = &mover->old.target, *to = &mover->new.target;
	struct mgc_outcome *outcome = &mover->outcome;
	int64_t stamp = 0;

	if (!check_room(mover))
		return false;
	if (!in_state(&mover->old, "leaving"))
		carry_files(&mover->history);
	if (!copy_receipts(from, to, mover->name, &stamp, outcome) || !leave(mover) ||
	    !expect(mover))
		return false;
	if (in_state(&mover->new, "expected") &&
	    !(copy_receipts(from, to, mover->name, &stamp, outcome) &&
		note_view(&mover->new,
		    copy_database(from, to, mover->name,
			step_route(mover, "load", mover->old.view, NULL).text, outcome))))
		return false;
	mg_fault("mgctl-after-load");
	return true;
}

/* It goes once the tenant runs on the new node, so a move that is called off leaves none there. The
 * old node forgets it, so that adding up all nodes counts nothing twice. */
static bool
move_usage(struct mover *mover)
{
	struct route route = admin_route("/admin/tenants/", mover->name, "/move/usage");
	struct target *from = &mover->old.target, *to = &mover->new.target;
	struct mgc_outcome *outcome = &mover->outcome;
	json_auto_t *rows =
	    admin_try(from, &(struct admin_call){ .method = "GET" }, outcome, "%s", route.text);
	json_t *answer = rows != NULL ? json_object() : NULL;

	for (size_t at = 0; answer != NULL && at < json_array_size(rows);) {
		json_t *page = must(json_array());

		while (json_array_size(page) < USAGE_PAGE && at < json_array_size(rows))
			json_array_append(page, json_array_get(rows, at++));
		json_decref(answer);
		answer = admin_try(to,
		    &(struct admin_call){
			.method = "POST", .body = json_pack("{s:o}", "rows", page) },
		    outcome, "%s", route.text);
	}
	if (answer != NULL) {
		json_decref(answer);
		answer = admin_try(
		    from, &(struct admin_call){ .method = "DELETE" }, outcome, "%s", route.text);
	}
	json_decref(answer);
	/* An older node has no usage to give or to take. */
	return outcome->kind == MGC_OK || outcome->http_status == 404;
}

static bool
advance(struct mover *mover)
{
	struct node *old = &mover->old, *new = &mover->new;

	mover->history = (struct carry){ .from = &old->target, .to = &new->target };
	snprintf(mover->history.id, sizeof mover->history.id, "%.32s",
	    path_escape(member_text(old->view, "id")).text);
	if (is_arriving(old))
		return refuse(
		    mover, "has not finished its move from", member_text(old->view, "peer"));
	if (holds_tenant(old) && !hand_over(mover))
		return false;
	if (in_state(new, "arrived") && agree_on(mover, "move") &&
	    !(take_step(mover, old, "commit", NULL) && take_step(mover, new, "start", NULL)))
		return false;
	if (!holds_tenant(new) || !agree_on(mover, "id"))
		return refuse(
		    mover, "is not at the node given; it went to", member_text(old->view, "peer"));
	if (in_state(old, "moved"))
		return true;
	carry_finish(&mover->history);
	return move_usage(mover) && take_step(mover, old, "finish", NULL);
}

/* After the old node has called a move off. */
static bool
clear_arrival(struct mover *mover)
{
	if (look_at_both(mover) &&
	    (!is_arriving(&mover->new) || !agree_on(mover, "id") || !holds_tenant(&mover->old) ||
		agree_on(mover, "move") || abort_on(mover, &mover->new)))
		return true;
	report_note("%s may keep an unused copy until this is run again", mover->new.address);
	return false;
}

/* The tenant should not stay down for a move that cannot go on. If the old node has committed
 * after all, it refuses. */
static int
give_up(struct mover *mover)
{
	struct node *old = &mover->old;

	target_fail(&old->target, &mover->outcome);
	if (mover->asked_to_leave && in_state(old, "leaving") && abort_on(mover, old)) {
		report_note("the move was called off, and tenant \"%s\" stays at %s", mover->name,
		    old->address);
		clear_arrival(mover);
	} else if (mover->asked_to_leave || in_state(old, "leaving") || in_state(old, "left")) {
		report_note("the move is unfinished: run it again to finish it");
		return EXIT_PARTIAL;
	}
	return old->target.exit_code;
}

static void
say(const struct call *call, const struct mover *mover, bool moved)
{
	const char *address = moved ? mover->new.address : mover->old.address;
	json_auto_t *answer = must(json_pack(
	    "{s:s, s:b, s:o}", "name", mover->name, "moved", moved, "node", mg_json_text(address)));

	if (call_has(call, "json"))
		show_json(answer);
	else
		print_line(moved ? "Tenant %s has moved to %s; send its requests there"
				 : "Tenant %s stays at %s",
		    mover->name, address);
}

static int
run_move(const struct call *call, struct mover *mover)
{
	interrupt_catch();
	if (!look_at_both(mover) || !advance(mover))
		return give_up(mover);
	say(call, mover, true);
	return EXIT_OK;
}

static bool
keep_tenant(struct mover *mover)
{
	struct node *old = &mover->old;
	const char *peer = member_text(old->view, "peer");

	if (is_arriving(old))
		return refuse(mover, "is arriving here; call that off with TARGET as", peer);
	if (!holds_tenant(old))
		return refuse(
		    mover, "has been handed over; finish the move, then move it back from", peer);
	return !in_state(old, "leaving") || abort_on(mover, old);
}

/* The tenant is back in service before the new node is asked, whose loss may be the reason. */
static int
run_abort(const struct call *call, struct mover *mover)
{
	if (!look(mover, &mover->old) || !keep_tenant(mover)) {
		target_fail(&mover->old.target, &mover->outcome);
		return mover->old.target.exit_code;
	}
	say(call, mover, false);
	return clear_arrival(mover) ? EXIT_OK : EXIT_PARTIAL;
}

static bool
node_open(struct node *node, const char *name, const struct mgc_options *options)
{
	if (mgc_is_url(name) || realpath(name, node->address) == NULL)
		snprintf(node->address, sizeof node->address, "%s", name);
	return target_open_with(&node->target, name, options);
}

int
tenant_move(const struct call *call)
{
	const char *from = call->args[0], *to = call->args[2], *token = getenv(TOKEN_VARIABLE);
	struct mgc_options old_options = target_options(from, NULL, TARGET_EXISTING);
	struct mgc_options new_options = target_options(to, NULL, TARGET_EXISTING);
	struct mover mover = { .name = call->args[1] };
	int code = tenant_check_name(call, mover.name);

	if (code != EXIT_OK)
		return code;
	/* The old node's credential is never sent to the new one. */
	if (mgc_is_url(to)) {
		if (token == NULL || token[0] == '\0')
			return call_misuse(
			    call, "set " TOKEN_VARIABLE " to an admin token of %s", to);
		new_options.token = token;
		new_options.user = new_options.password = NULL;
	}
	if (!node_open(&mover.old, from, &old_options))
		code = mover.old.target.exit_code;
	else if (!node_open(&mover.new, to, &new_options) && !call_has(call, "abort"))
		code = mover.new.target.exit_code;
	else
		code = (call_has(call, "abort") ? run_abort : run_move)(call, &mover);
	carry_free(&mover.history);
	target_close(&mover.old.target);
	target_close(&mover.new.target);
	json_decref(mover.old.view);
	json_decref(mover.new.view);
	return code;
}
