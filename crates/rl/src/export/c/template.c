/* A policy: $origin.
 *
 * This is C99. It allocates nothing, and needs only math.h. Include it in your program. Or compile it
 * apart, and define $POLICY_DECLARATIONS_ONLY where you include it.
 *
 *     static $policy_memory memory;
 *     $policy_reset(&memory);                  at the start of each episode
 *     $policy_act(&memory, &input, &output);   at each step
 */

/* What the environment gives, row after row. A mask is 1 where an action is allowed. */
typedef struct {
$inputs
} $policy_input;

/* In the environment's units. */
typedef struct {
$outputs
} $policy_output;

/* One for each environment. Only its state lasts from step to step. */
typedef struct {
    float state[$state_size];
$arrays
} $policy_memory;

#ifdef __cplusplus
extern "C" {
#endif

void $policy_reset($policy_memory *memory);

/* Returns 0. If an input is not finite, it returns 1 and changes neither the state nor the output. */
int $policy_act($policy_memory *memory, const $policy_input *input, $policy_output *output);

#ifdef __cplusplus
}
#endif

#ifndef $POLICY_DECLARATIONS_ONLY

#include <math.h>

$constants

void $policy_reset($policy_memory *memory)
{
    for (long i = 0; i < $state_size; i++)
        memory->state[i] = 0;
}

int $policy_act($policy_memory *memory, const $policy_input *input, $policy_output *output)
{
$body
    return 0;
}

#endif
