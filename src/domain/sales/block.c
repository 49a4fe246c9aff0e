/*
 * block.c
 *		A shop's block list of buyers and networks.
 */
#include "postgres.h"

#include "domain/names.h"
#include "domain/sales/block.h"
#include "tables/row.h"
#include "utils/timestamp.h"

#define MAPPED_PREFIX_BYTES 12

/*
 * Without host bits, and as IPv4 if it is IPv4 mapped into IPv6, which is how a
 * dual-stack server reports its IPv4 clients.
 */
inet *
network_normalize(const inet *network)
{
	static const unsigned char mapped_prefix[MAPPED_PREFIX_BYTES] = {[10] = 0xFF, [11] = 0xFF};
	inet *result = cidr_set_masklen_internal(network, ip_bits(network));

	if (ip_family(result) == PGSQL_AF_INET6 &&
		ip_bits(result) >= MAPPED_PREFIX_BYTES * BITS_PER_BYTE &&
		memcmp(ip_addr(result), mapped_prefix, MAPPED_PREFIX_BYTES) == 0)
	{
		ip_family(result) = PGSQL_AF_INET;
		ip_bits(result) -= MAPPED_PREFIX_BYTES * BITS_PER_BYTE;
		memmove(ip_addr(result), ip_addr(result) + MAPPED_PREFIX_BYTES, ip_addrsize(result));
		SET_INET_VARSIZE(result);
	}
	return result;
}

static bool
is_in_force(const BlockRow *entry)
{
	return entry->until == NO_TIME || entry->until > GetCurrentTimestamp();
}

/* The longest mask on a shop's list that has at most so many bits, or -1 */
static int
longest_listed_mask(const char *shop, int most)
{
	BlockRow entry = {.shop = shop, .mask_bits = most};

	return row_last_up_to(BLOCK_BY_MASK, &entry.row) ? (int) entry.mask_bits : -1;
}

/*
 * In the index a network comes just before everything inside it.  So a network
 * that holds the address also holds the last entry at or before the address, and
 * is no longer than the prefix that those two share.  Each step shortens that
 * prefix to a length that is on the list, so the search takes a few probes however
 * long the list is.
 */
static bool
network_is_blocked(const char *shop, const inet *ip)
{
	for (int bits = ip_bits(ip); bits >= 0;)
	{
		BlockRow entry = {.shop = shop, .network = cidr_set_masklen_internal(ip, bits)};
		int shared;

		if (!row_last_up_to(BLOCK_BY_NETWORK, &entry.row) ||
			ip_family(entry.network) != ip_family(ip))
			return false;
		shared = bitncommon(ip_addr(entry.network), ip_addr(ip), ip_bits(entry.network));
		if (shared == ip_bits(entry.network) && is_in_force(&entry))
			return true;
		bits = longest_listed_mask(shop, Min(shared, Min(bits, ip_bits(entry.network)) - 1));
	}
	return false;
}

/* buyer and ip may be NULL. */
bool
block_applies(const char *shop, const char *buyer, const inet *ip)
{
	BlockRow entry = {.shop = shop, .buyer = buyer};

	return (buyer != NULL && row_may_exist(BLOCK_BY_BUYER, &entry.row) &&
			row_find(BLOCK_BY_BUYER, &entry.row) && is_in_force(&entry)) ||
		   (ip != NULL && network_is_blocked(shop, ip));
}

static bool
add_entry(IndexId list, BlockRow entry)
{
	BlockRow stored = entry;

	if (row_claim_or_lock(list, &stored.row) == CLAIM_INSERTED)
		return true;
	if (stored.until == entry.until && same_text(stored.reason, entry.reason))
		return false;
	entry.row = stored.row;
	row_update(&entry.row);
	return true;
}

static bool
remove_entry(IndexId list, BlockRow entry)
{
	if (!row_lock(list, &entry.row))
		return false;
	row_delete(&entry.row);
	return true;
}

/* A buyer and a network are two entries. */
static Verdict
edit_lists(bool (*edit)(IndexId list, BlockRow entry), BlockRow entry)
{
	bool changed = false;

	if (entry.buyer != NULL)
		changed |= edit(BLOCK_BY_BUYER, entry);
	if (entry.network != NULL)
		changed |= edit(BLOCK_BY_NETWORK, entry);
	return changed ? ACCEPTED : REPLAYED;
}

Verdict
block_add(BlockRow entry)
{
	entry.created_at = GetCurrentTimestamp();
	entry.mask_bits = entry.network != NULL ? ip_bits(entry.network) : 0;
	return edit_lists(add_entry, entry);
}

Verdict
block_remove(BlockRow entry)
{
	return edit_lists(remove_entry, entry);
}
