// RLtools' SAC on its own Pendulum.
#define ALGORITHM_HEADER <rl_tools/rl/algorithms/sac/loop/core/operations_generic.h>
#include "common.h"

namespace sac = rlt::rl::algorithms::sac;

static_assert(SET_TRAIN_FREQ == 1 && SET_GRADIENT_STEPS == 1, "written for one update a step");

struct Settings : WithNetworks<sac::loop::core::DefaultParameters<Numbers, Index, Env>> {
  static constexpr Index N_WARMUP_STEPS = SET_LEARNING_STARTS;
  static constexpr Index N_WARMUP_STEPS_CRITIC = SET_LEARNING_STARTS;
  static constexpr Index N_WARMUP_STEPS_ACTOR = SET_LEARNING_STARTS;
  static constexpr Index REPLAY_BUFFER_CAP = SET_BUFFER_SIZE;
  static constexpr bool COLLECT_EPISODE_STATS = false;
  using ACTOR_OPTIMIZER_PARAMETERS = AdamSettings;
  using CRITIC_OPTIMIZER_PARAMETERS = AdamSettings;
  using ALPHA_OPTIMIZER_PARAMETERS = AdamSettings;

  struct SAC_PARAMETERS : sac::DefaultParameters<Numbers, Index, Env::ACTION_DIM> {
    static constexpr float GAMMA = SET_GAMMA;
    static constexpr Index ACTOR_BATCH_SIZE = SET_BATCH_SIZE;
    static constexpr Index CRITIC_BATCH_SIZE = SET_BATCH_SIZE;
    static constexpr float CRITIC_POLYAK = 1 - SET_TAU;
    // Where Stable-Baselines3's `ent_coef="auto"` starts.
    static constexpr float ALPHA = 1;
  };
};

int main(int argc, char **argv) {
  using Config = sac::loop::core::Config<Numbers, Index, Rng, Env, Settings>;
  return benchmark<Config>(argc, argv, [](Device &device, auto &state) {
    auto &agent = state.actor_critic;
    return std::min({steps_taken(device, agent.actor_optimizer),
                     steps_taken(device, agent.critic_optimizers[0]),
                     steps_taken(device, agent.critic_optimizers[1])});
  });
}
