#include "protocol/ipc/message.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(MG_MESSAGE_FDS * sizeof(int))];
};

static void
clean_report(struct mg_report *report)
{
	mg_flag_clean(&report->wrote);
	mg_flag_clean(&report->unrecorded);
	mg_flag_clean(&report->schema_changed);
	mg_flag_clean(&report->needs_strings);
}

void
mg_message_clean(struct mg_message *message)
{
	struct mg_done *done = &message->done;

	mg_flag_clean(&message->space.measured);
	if (message->type == MG_MSG_WANT_TURN) {
		mg_flag_clean(&message->want_turn.intent);
		mg_flag_clean(&message->want_turn.checkpoint);
	}
	if (message->type == MG_MSG_RELEASE)
		clean_report(&message->release);
	if (message->type != MG_MSG_DONE)
		return;
	clean_report(&done->report);
	mg_flag_clean(&done->exiting);
	mg_flag_clean(&done->keeps_lease);
	mg_flag_clean(&done->in_transaction);
	mg_flag_clean(&done->aborted);
	mg_flag_clean(&done->holds_snapshot);
	mg_flag_clean(&done->holds_turn);
	mg_flag_clean(&done->in_doubt);
	mg_flag_clean(&done->had_errors);
	mg_flag_clean(&done->stateless);
	mg_flag_clean(&done->replay.replayed);
	mg_flag_clean(&done->replay.overtaken);
}

bool
mg_message_send(
    int socket, const struct mg_message *message, const struct mg_parcel *parcel, int flags)
{
	struct iovec parts[2] = { { (void *)message, sizeof *message } };
	struct msghdr header = { .msg_iov = parts, .msg_iovlen = 2 };
	union control control = { .space = { 0 } };
	ssize_t sent;

	if (parcel != NULL)
		parts[1] = (struct iovec){ parcel->payload, parcel->length };
	if (parcel != NULL && parcel->nfds > 0) {
		size_t size = (size_t)parcel->nfds * sizeof(int);

		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(size);
		memcpy(CMSG_DATA(&control.header), parcel->fds, size);
	}
	do
		sent = sendmsg(socket, &header, flags | MSG_NOSIGNAL);
	while (sent == -1 && errno == EINTR);
	return sent != -1;
}

int
mg_message_receive(int socket, struct mg_message *message, struct mg_parcel *parcel, int flags)
{
	struct iovec parts[2] = { { message, sizeof *message },
		{ parcel->payload, parcel->length } };
	union control control;
	struct msghdr header = { .msg_iov = parts,
		.msg_iovlen = 2,
		.msg_control = &control,
		.msg_controllen = sizeof control };
	const struct cmsghdr *rights;
	ssize_t got;

	parcel->nfds = 0;
	/* A peer that left with messages unread is reported first, as ECONNRESET. What it sent
	 * before it left follows that. */
	do
		got = recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC);
	while (got == -1 && (errno == EINTR || errno == ECONNRESET));
	if (got == -1)
		return -1;
	rights = CMSG_FIRSTHDR(&header);
	if (rights != NULL && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
		parcel->nfds = (int)((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
		memcpy(parcel->fds, CMSG_DATA(rights), (size_t)parcel->nfds * sizeof(int));
	}
	/* It is no error here if descriptors were dropped: the caller checks how many came. */
	if ((size_t)got < sizeof *message || (header.msg_flags & MSG_TRUNC)) {
		mg_parcel_close(parcel);
		errno = EPROTO;
		return got == 0 ? 0 : -1;
	}
	parcel->length = (size_t)got - sizeof *message;
	return 1;
}

void
mg_parcel_close(struct mg_parcel *parcel)
{
	while (parcel->nfds > 0)
		if (parcel->fds[--parcel->nfds] != -1)
			close(parcel->fds[parcel->nfds]);
}
