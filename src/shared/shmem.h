/*
 * shmem.h
 *		Shared memory, which holds only what may be lost.
 */
#ifndef STOCK_SHMEM_H
#define STOCK_SHMEM_H

#define PRELOAD_HINT                                                                               \
	"Add shared_preload_libraries = 'stock' to postgresql.conf and restart the server."

extern void shmem_reserve(void);
extern bool shmem_is_there(void);

#endif
