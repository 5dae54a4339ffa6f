/* The method is Raffaello Giulietti's Schubfach. Scale the interval of numbers that round to the
 * double by a power of ten, chosen so that it holds at least one integer and at most one multiple
 * of ten. That multiple, if it is there, is the answer; otherwise the nearest integer is. */
#include "protocol/rows/shortest.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

typedef unsigned __int128 uint128;

#define FRACTION_BITS 52
#define EXPONENT_MASK 0x7ff
#define EXPONENT_BIAS 1075 /* with the significand taken as an integer */
#define MIN_POWER (-292)
#define MAX_POWER 324
#define MAX_EXACT_POWER 55 /* 5^55 < 2^128 */
#define LIMBS 16 /* 2^1023 / 5^292 keeps well over 128 bits, and 2^128 * 5^324 fits */

static void
multiply_by_five(uint64_t limbs[LIMBS])
{
	uint128 carry = 0;

	for (int i = 0; i < LIMBS; i++, carry >>= 64) {
		carry += (uint128)limbs[i] * 5;
		limbs[i] = (uint64_t)carry;
	}
}

static void
divide_by_five(uint64_t limbs[LIMBS])
{
	uint128 rest = 0;

	for (int i = LIMBS - 1; i >= 0; i--, rest %= 5) {
		rest = rest << 64 | limbs[i];
		limbs[i] = (uint64_t)(rest / 5);
	}
}

/* The leading 128 bits of 10^power, rounded up. They are those of 5^power. */
static uint128
compute_power(int power)
{
	uint64_t limbs[LIMBS] = { 0 };
	int top = LIMBS - 1, shift;
	uint128 bits;

	limbs[power < 0 ? top : 2] = power < 0 ? UINT64_C(1) << 63 : 1;
	for (int i = 0; i < power; i++)
		multiply_by_five(limbs);
	for (int i = 0; i > power; i--)
		divide_by_five(limbs);
	while (top > 2 && limbs[top] == 0)
		top--;
	shift = __builtin_clzll(limbs[top]);
	bits = ((uint128)limbs[top] << 64 | limbs[top - 1]) << shift;
	bits |= ((uint128)limbs[top - 2] << shift) >> 64;
	return bits + (power < 0 || power > MAX_EXACT_POWER);
}

/* A result needs few powers, so each is computed on first use. Threads that race store the same. */
static uint128
power_of_ten(int power)
{
	static struct {
		_Atomic uint64_t high, low; /* high is stored last, and is never zero */
	} known[MAX_POWER - MIN_POWER + 1];
	int i = power - MIN_POWER;
	uint64_t high = known[i].high;
	uint128 bits;

	if (high != 0)
		return (uint128)high << 64 | known[i].low;
	bits = compute_power(power);
	known[i].low = (uint64_t)bits;
	known[i].high = (uint64_t)(bits >> 64);
	return bits;
}

/* The top 64 bits of the product, made odd if it has a fraction, so comparisons stay exact. */
static uint64_t
scale(uint128 power, uint64_t number)
{
	uint128 product = (power >> 64) * number + (((uint128)(uint64_t)power * number) >> 64);

	return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

static inline void
drop_zeros(struct mg_decimal *decimal, uint64_t divisor, int zeros)
{
	if (decimal->digits % divisor == 0) {
		decimal->digits /= divisor;
		decimal->exponent += zeros;
	}
}

static struct mg_decimal
trimmed(uint64_t digits, int exponent)
{
	struct mg_decimal decimal = { digits, exponent };

	if (digits % 10 != 0)
		return decimal;
	drop_zeros(&decimal, 100000000, 8);
	drop_zeros(&decimal, 100000000, 8);
	drop_zeros(&decimal, 10000, 4);
	drop_zeros(&decimal, 100, 2);
	drop_zeros(&decimal, 10, 1);
	return decimal;
}

/* The bounds are inclusive. They and the value count quarters of 10^exponent. */
static struct mg_decimal
choose(uint64_t low, uint64_t value, uint64_t high, int exponent)
{
	uint64_t below = value / 4, tens = below / 10;
	bool down = low <= 40 * tens, up = 40 * (tens + 1) <= high;

	if (tens > 0 && down != up)
		return trimmed(tens + up, exponent + 1);
	down = low <= 4 * below;
	up = 4 * (below + 1) <= high;
	if (down == up)
		up = value % 4 == 3 || (value % 4 == 2 && below % 2 == 1);
	return trimmed(below + up, exponent);
}

struct mg_decimal
mg_shortest(double real)
{
	const uint64_t hidden_bit = UINT64_C(1) << FRACTION_BITS;
	uint64_t bits, significand, odd;
	int biased, binary, decimal, shift;
	bool lopsided; /* a power of two: the double below is half as far as the one above */
	uint128 power;

	memcpy(&bits, &real, sizeof bits);
	biased = (int)(bits >> FRACTION_BITS) & EXPONENT_MASK;
	significand = (bits & (hidden_bit - 1)) | (biased > 0 ? hidden_bit : 0);
	binary = (biased > 0 ? biased : 1) - EXPONENT_BIAS;
	lopsided = significand == hidden_bit && biased > 1;
	odd = significand % 2; /* a tie reads back as the even neighbour */

	/* In fixed point: log10(2) and log10(4/3) times 2^22, and log2(10) times 2^19. */
	decimal = (binary * 1262611 - (lopsided ? 524031 : 0)) >> 22;
	shift = binary + ((-decimal * 1741647) >> 19) + 1;
	power = power_of_ten(-decimal);
	return choose(scale(power, (4 * significand - 2 + lopsided) << shift) + odd,
	    scale(power, (4 * significand) << shift),
	    scale(power, (4 * significand + 2) << shift) - odd, decimal);
}
