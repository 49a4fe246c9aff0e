/*
 * prefetch.h
 *		Asking the processor for memory that will soon be read.
 */
#ifndef STOCK_PREFETCH_H
#define STOCK_PREFETCH_H

#define CACHE_LINE_BYTES 64

static inline void
prefetch(const void *start, size_t bytes)
{
#ifdef __GNUC__
#pragma GCC unroll 16
	for (size_t at = 0; at < bytes; at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *) start + at);
#endif
}

#endif
