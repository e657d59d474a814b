#include "analysis/snapshot/address_set.h"

#define WORD 64

void vt_address_set_declare(struct vt_address_set *set, int64_t address)
{
    size_t known = set->ranks.count;
    vt_map_at(&set->ranks, address);
    if (set->ranks.count > known)
        *VT_PUSH(&set->addresses) = address;
}

static int compare_addresses(const void *left, const void *right)
{
    return vt_compare(*(const int64_t *)left, *(const int64_t *)right);
}

void vt_address_set_seal(struct vt_address_set *set)
{
    size_t count = set->addresses.count;
    VT_SORT(&set->addresses, compare_addresses);
    for (size_t rank = 0; rank < count; rank++)
        *vt_map_at(&set->ranks, set->addresses.items[rank]) = (int64_t)rank;
    set->members = vt_alloc(count, sizeof *set->members);
    set->bits = vt_alloc(count / WORD + 1, sizeof *set->bits);
    set->summary = vt_alloc(count / WORD / WORD + 1, sizeof *set->summary);
}

void vt_address_set_deinit(struct vt_address_set *set)
{
    free(set->addresses.items);
    vt_map_deinit(&set->ranks);
    free(set->members);
    free(set->bits);
    free(set->summary);
}

static void set_bit(uint64_t *words, int64_t index, bool on)
{
    uint64_t bit = UINT64_C(1) << (index % WORD);
    words[index / WORD] = on ? words[index / WORD] | bit : words[index / WORD] & ~bit;
}

void vt_address_set_put(struct vt_address_set *set, int64_t address, uint32_t member)
{
    int64_t rank = vt_map_get(&set->ranks, address, 0);
    set->members[rank] = member;
    set_bit(set->bits, rank, member);
    set_bit(set->summary, rank / WORD, set->bits[rank / WORD]);
}

/* The nearest set bit from `index` on in its own word, going up (1) or down (-1); else -1. */
static int64_t in_word(const uint64_t *words, int64_t index, int direction)
{
    int shift = (int)(index % WORD);
    uint64_t word = words[index / WORD];
    word = direction > 0 ? word >> shift : word << (WORD - 1 - shift);
    if (!word)
        return -1;
    return direction > 0 ? index + __builtin_ctzll(word) : index - __builtin_clzll(word);
}

static int64_t near_end(int64_t word, int direction)
{
    return word * WORD + (direction > 0 ? 0 : WORD - 1);
}

static uint32_t nearest(const struct vt_address_set *set, int64_t rank, int direction)
{
    int64_t count = (int64_t)set->addresses.count;
    if (rank < 0 || rank >= count)
        return 0;
    int64_t found = in_word(set->bits, rank, direction);
    for (int64_t word = rank / WORD + direction; found < 0 && word >= 0 && word <= count / WORD;
         word = near_end(word / WORD + direction, direction)) {
        int64_t filled = in_word(set->summary, word, direction);
        if (filled >= 0)
            found = in_word(set->bits, near_end(filled, direction), direction);
    }
    return found < 0 ? 0 : set->members[found];
}

/* How many declared addresses are at or below this one. */
static int64_t count_up_to(const struct vt_address_set *set, int64_t address)
{
    size_t low = 0;
    size_t high = set->addresses.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->addresses.items[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return (int64_t)low;
}

uint32_t vt_address_set_floor(const struct vt_address_set *set, int64_t address)
{
    return nearest(set, count_up_to(set, address) - 1, -1);
}

uint32_t vt_address_set_above(const struct vt_address_set *set, int64_t address)
{
    return nearest(set, count_up_to(set, address), 1);
}
