/* supervisor/process/template.c: mgd's side of templates. A template is a worker that takes no job.
 * It opens its owner's database, and then forks that owner's other workers.
 *
 * It has parsed a schema, so it may be hijacked, and nothing that it says is taken on trust:
 *   - Before it opens anything, mgd makes it the head of a process group. The sandbox lets no
 *     process change its group. So an id that it reports counts only if that process is in the
 *     group, and is not known already.
 *   - It may keep any block that it passes on. So those are reused only for its own workers.
 *   - It may fork more than it reports. So mgd counts its children twice a second, and kills those
 *     that it has not asked for. The group is also killed with its last known process.
 *
 * Whenever there is no template to be had, the fork server forks the worker, which then opens the
 * database itself, and has a caller to tell if that fails.
 * Ownership: a struct template lasts until its process and all its workers have been freed. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/process/private.h"

#define MOST_TEMPLATES 8192
/* Each takes four descriptors of mgd's: its socket, its pidfd and its own blocks. */
#define DESCRIPTORS_PER_TEMPLATE 16
#define PROCESSES_PER_TEMPLATE 4
#define OWN_BLOCKS 2 /* that each may keep */
#define START_MS 5000
#define RETRY_NS (100 * MG_NS_PER_MS) /* at least, after one has failed to start */
#define RETRY_FACTOR 10
#define MOST_BYTES (INT64_C(1) << 44)

struct template
{
	struct workers *group;
	struct worker *process; /* NULL once it has been dismissed */
	pid_t pid; /* also that of its group; 0 until it has been forked */
	int members, running; /* itself and its workers; and those of them that have a process */
	bool ready;
	struct forks forks;
	STAILQ_HEAD(, shared_block) blocks;
	int block_count;
	uint64_t schema;
	int64_t bytes, used_ns;
	TAILQ_ENTRY(template) link; /* while it is ready, and its owner's present one */
	LIST_ENTRY(template) all; /* while it is running or has running workers */
	uint64_t counted_in, exceeded_in; /* the last census to find a stray; the first, too many */
	int strays;
};

void
templates_init(struct pool *pool, const struct machine *machine)
{
	TAILQ_INIT(&pool->templates);
	pool->most_templates = (int)MIN(MOST_TEMPLATES,
	    MIN(machine->descriptors / DESCRIPTORS_PER_TEMPLATE,
		machine->processes / PROCESSES_PER_TEMPLATE));
}

static void
join(struct template *template, struct worker *worker)
{
	worker->template = template;
	template->members++;
}

static void
leave(struct worker *worker)
{
	struct template *template = worker->template;

	worker->template = NULL;
	if (--template->members > 0)
		return;
	while (!STAILQ_EMPTY(&template->blocks))
		shm_table_return_block(
		    template->group->pool->table, template_take_block(template), false);
	free(template);
}

static void
hand_over_unsent(struct template *template)
{
	struct worker *worker;

	while ((worker = forks_take(&template->forks)) != NULL) {
		leave(worker);
		forkserver_fork(template->group->pool->forks, worker);
	}
}

/* Its owner asks it for no more workers. */
static void
disown(struct template *template)
{
	struct workers *group = template->group;

	if (group->template != template)
		return;
	group->template = NULL;
	if (template->ready) {
		TAILQ_REMOVE(&group->pool->templates, template, link);
		group->pool->counts.template_bytes -= template->bytes;
	}
}

/* A process that may be busy with a schema is not asked to go. */
static void
end_if_unwanted(struct template *template)
{
	if (template->process != NULL && template->pid != 0 &&
	    template->group->template != template && forks_count(&template->forks) == 0)
		worker_kill(template->process);
}

void
template_retire(struct template *template)
{
	if (template == NULL)
		return;
	disown(template);
	hand_over_unsent(template);
	end_if_unwanted(template);
}

void
template_lost(struct template *template)
{
	struct workers *group = template->group;
	int64_t now_ns = mg_now_ns();

	if (group->template == template && !template->ready)
		group->template_due_ns =
		    now_ns + MAX(RETRY_FACTOR * (now_ns - template->used_ns), RETRY_NS);
	if (template->forks.sent_count > 0)
		pool_expect_strays(group->pool);
	template->process = NULL;
	forks_recall(&template->forks);
	template_retire(template);
}

bool
pool_drop_template(struct pool *pool, int64_t used_before_ns)
{
	struct template *oldest = TAILQ_FIRST(&pool->templates);

	if (oldest == NULL || oldest->used_ns > used_before_ns)
		return false;
	template_retire(oldest);
	return true;
}

EVENT_CALLBACK(on_pump, arg)
{
	struct template *template = arg;

	if (template->ready)
		forks_send(&template->forks, template->process->socket);
}

EVENT_CALLBACK(on_silence, arg)
{
	const struct template *template = arg;

	worker_kill(template->process);
}

static void
start(struct workers *group, uint64_t schema)
{
	struct pool *pool = group->pool;
	struct template *template;
	struct worker *process;
	struct mg_error unused;

	if (mg_now_ns() < group->template_due_ns ||
	    (pool->counts.templates >= pool->most_templates &&
		!pool_drop_template(pool, INT64_MAX)) ||
	    (template = malloc(sizeof *template)) == NULL)
		return;
	if ((process = pool_add(group, WORKER_FOR_TEMPLATE, &unused)) == NULL) {
		free(template);
		return;
	}
	*template = (struct template){ .group = group,
		.process = process,
		.blocks = STAILQ_HEAD_INITIALIZER(template->blocks),
		.schema = schema };
	forks_init(&template->forks, pool->base, on_pump, on_silence, template);
	join(template, process);
	group->template = template;
	forkserver_fork(pool->forks, process);
}

bool
template_fork(struct worker *worker, const struct pool_demand *wanted)
{
	struct workers *group = worker->group;
	struct template *template;

	if (group->template != NULL && group->template->schema != wanted->schema)
		template_retire(group->template);
	if (group->template == NULL && wanted->template)
		start(group, wanted->schema);
	if ((template = group->template) == NULL)
		return false;
	if (template->ready) {
		TAILQ_REMOVE(&group->pool->templates, template, link);
		TAILQ_INSERT_TAIL(&group->pool->templates, template, link);
	}
	if (template->ready || template->used_ns == 0)
		template->used_ns = mg_now_ns();
	join(template, worker);
	worker->settings_version = group->settings_version;
	forks_add(&template->forks, worker);
	return true;
}

bool
template_busy(const struct template *template)
{
	return forks_busy(&template->forks);
}

void
template_forked(struct worker *worker, int64_t cost_ns)
{
	struct template *template = worker->template;

	if (template->running++ == 0) {
		LIST_INSERT_HEAD(&template->group->pool->groups, template, all);
		strays_watch(template->group->pool);
	}
	if (!worker->is_template) {
		/* The worker is charged for its fork, so the template is not. */
		template->process->cpu_ns += cost_ns;
		return;
	}
	template->pid = worker->pid;
	if (template->group->template != template || setpgid(worker->pid, worker->pid) == -1) {
		worker_kill(worker);
		return;
	}
	timer_after_ms(&template->forks.silence, START_MS);
	worker_send_open(worker);
}

static bool
on_ready(struct template *template, int64_t heap_bytes)
{
	struct worker *process = template->process;
	struct pool *pool = template->group->pool;

	if (heap_bytes < 0 || heap_bytes > MOST_BYTES)
		return false;
	template->ready = true;
	template->bytes = pool->calls->template_ready(process, heap_bytes);
	pool->counts.template_bytes += template->bytes;
	TAILQ_INSERT_TAIL(&pool->templates, template, link);
	template_return_block(template, process->shared);
	process->shared = NULL;
	event_del(&template->forks.silence);
	event_active(&template->forks.pump, EV_TIMEOUT, 0);
	return true;
}

static bool
on_spawned(struct template *template, const struct mg_spawned *spawned)
{
	if (spawned->error == 0 &&
	    (spawned->pid <= 0 || getpgid(spawned->pid) != template->pid ||
		pool_knows(template->group->pool, spawned->pid)))
		return false;
	forks_answer(&template->forks, spawned, template->pid);
	if (template->process != NULL && template->forks.sampled_forks == 1)
		worker_charge_cpu(template->process);
	end_if_unwanted(template);
	return true;
}

bool
template_message(struct worker *process, struct mg_message *message, struct mg_parcel *parcel)
{
	struct template *template = process->template;

	if (template->ready)
		return message->type == MG_MSG_SPAWNED && template->forks.sent_count > 0 &&
		    on_spawned(template, &message->spawned);
	if (message->type == MG_MSG_READY)
		return on_ready(template, message->want_heap.bytes);
	return message->type == MG_MSG_WANT_HEAP &&
	    process->group->pool->calls->message(process, message, parcel);
}

struct shared_block *
template_take_block(struct template *template)
{
	struct shared_block *shared = STAILQ_FIRST(&template->blocks);

	if (shared == NULL)
		return shm_table_take_block(template->group->pool->table);
	STAILQ_REMOVE_HEAD(&template->blocks, link);
	template->group->pool->extra_blocks -= template->block_count-- > OWN_BLOCKS;
	return shared;
}

void
template_return_block(struct template *template, struct shared_block *shared)
{
	struct pool *pool = template->group->pool;
	bool extra = template->block_count >= OWN_BLOCKS;

	if (extra && pool->extra_blocks == pool->most_spares) {
		shm_table_return_block(pool->table, shared, false);
		return;
	}
	pool->extra_blocks += extra;
	template->block_count++;
	shm_table_clear_block(shared);
	STAILQ_INSERT_HEAD(&template->blocks, shared, link);
}

void
template_trim_blocks(struct template *template)
{
	while (template != NULL && template->block_count > OWN_BLOCKS)
		shm_table_return_block(
		    template->group->pool->table, template_take_block(template), false);
}

/* Strays that outrun being killed one by one take the owner's workers with them. */
void
template_count_stray(struct pool *pool, pid_t pid)
{
	pid_t group = getpgid(pid);
	struct template *template;

	LIST_FOREACH(template, &pool->groups, all)
		if (template->pid == group)
			break;
	if (template == NULL)
		return;
	if (template->counted_in != pool->census)
		template->strays = 0;
	template->counted_in = pool->census;
	if (++template->strays <= template->forks.sent_count)
		return;
	if (template->exceeded_in == 0)
		template->exceeded_in = pool->census;
	kill(pool->census > template->exceeded_in + 1 ? -group : pid, SIGKILL);
	if (template->process != NULL)
		worker_kill(template->process);
}

/* Until that process is reaped, the group's id cannot become another's. */
void
template_before_reaping(const struct worker *worker)
{
	if (worker->template->running == 1)
		kill(-worker->template->pid, SIGKILL);
}

void
template_kill_group(const struct worker *worker)
{
	kill(-worker->template->pid, SIGKILL);
}

void
template_forget(struct worker *worker)
{
	struct template *template = worker->template;
	siginfo_t unused;

	if (template->process == worker) /* it was never forked */
		template_lost(template);
	if (worker->pid != 0 && --template->running == 0) {
		LIST_REMOVE(template, all);
		if (waitid(P_PGID, (id_t) template->pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0)
			pool_expect_strays(template->group->pool);
	}
	leave(worker);
}
