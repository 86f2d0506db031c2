// RLtools' PPO on its own Pendulum.
#define ALGORITHM_HEADER <rl_tools/rl/algorithms/ppo/loop/core/operations_generic.h>
#include "common.h"

namespace ppo = rlt::rl::algorithms::ppo;

struct Settings : WithNetworks<ppo::loop::core::DefaultParameters<Numbers, Index, Env>> {
  static constexpr Index ON_POLICY_RUNNER_STEPS_PER_ENV = SET_N_STEPS;
  static constexpr Index DATASET_SIZE = SET_N_STEPS * SET_N_ENVS;
  static constexpr Index BATCH_SIZE = SET_BATCH_SIZE;
  using OPTIMIZER_PARAMETERS = AdamSettings;

  struct PPO_PARAMETERS : ppo::DefaultParameters<Numbers, Index, SET_BATCH_SIZE> {
    static constexpr float GAMMA = SET_GAMMA;
    static constexpr float LAMBDA = SET_GAE_LAMBDA;
    static constexpr float EPSILON_CLIP = SET_CLIP_RANGE;
    static constexpr float ACTION_ENTROPY_COEFFICIENT = SET_ENT_COEF;
    static constexpr Index N_EPOCHS = SET_N_EPOCHS;
    // This Pendulum doubles its actions, so 0.5 is Stable-Baselines3's 1 in units of torque.
    static constexpr float INITIAL_ACTION_STD = 0.5;
  };
};

int main(int argc, char **argv) {
  using Config = ppo::loop::core::Config<Numbers, Index, Rng, Env, Settings>;
  return benchmark<Config>(argc, argv, [](Device &device, auto &state) {
    // RLtools steps the actor's optimiser twice an update: for the actor, then for the critic.
    return steps_taken(device, state.actor_optimizer) / 2;
  });
}
