#include "worker/process/image.h"

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)
#define ADVICE_COLLAPSE 25 /* MADV_COLLAPSE, which is newer than Debian 12's headers */

/* From the linker. The program begins with this, and its first segment holds all that is read-only.
 */
extern char __ehdr_start[];

/* Returns a read-only mapping of the file in huge pages, or NULL. */
static char *
map_huge(int file, size_t size, char *room)
{
	char *at = room + (HUGE_PAGE - (uintptr_t)room % HUGE_PAGE) % HUGE_PAGE;

	if (mmap(at, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file, 0) == MAP_FAILED ||
	    madvise(at, size, MADV_HUGEPAGE) == -1 || madvise(at, size, ADVICE_COLLAPSE) == -1)
		return NULL;
	return at;
}

static bool
fill(int file, const char *start, size_t length, size_t size)
{
	return write(file, start, length) == (ssize_t)length && ftruncate(file, (off_t)size) == 0 &&
	    fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

/* Any step may fail, which leaves the code where it was. */
void
image_pin(void)
{
	char *start = __ehdr_start, *room, *copy;
	const ElfW(Phdr) *code = (const ElfW(Phdr) *)(start + ((ElfW(Ehdr) *)start)->e_phoff);
	size_t size = roundup(code->p_memsz, HUGE_PAGE);
	int file;

	if ((uintptr_t)start % HUGE_PAGE != 0 || code->p_type != PT_LOAD ||
	    code->p_flags != (PF_R | PF_X) || code[1].p_type != PT_LOAD || code[1].p_vaddr < size ||
	    (file = memfd_create("mg-worker", MFD_CLOEXEC | MFD_ALLOW_SEALING)) == -1)
		return;
	room = mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room != MAP_FAILED) {
		if (fill(file, start, code->p_memsz, size) &&
		    (copy = map_huge(file, size, room)) != NULL)
			mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
		munmap(room, size + HUGE_PAGE);
	}
	close(file);
}
