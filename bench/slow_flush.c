/*
 * slow_flush.c
 *	  Preloaded into a server, this makes each flush take a millisecond longer.
 */
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define DELAY_NS 1000000

static int
flush(long call, int file)
{
	struct timespec left = {0, DELAY_NS};

	while (nanosleep(&left, &left) != 0 && errno == EINTR)
		;
	return (int) syscall(call, file);
}

int
fsync(int fd)
{
	return flush(SYS_fsync, fd);
}

int
fdatasync(int fildes)
{
	return flush(SYS_fdatasync, fildes);
}
