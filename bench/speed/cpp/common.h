// Types, timing and evaluation for both RLtools programs. A workload's settings arrive as
// SET_<NAME> macros. Usage of either program: PROGRAM STEPS SEED
#pragma once

#define RL_TOOLS_BACKEND_ENABLE_OPENBLAS

// Overloads are found in the order of inclusion: the BLAS layers must come before any model or
// algorithm, or those silently use the generic layers, which are several times slower.
#include <rl_tools/operations/cpu_mux.h>

#include <rl_tools/nn/optimizers/adam/instance/operations_generic.h>

#include <rl_tools/nn/operations_cpu_mux.h>

#include <rl_tools/nn/layers/sample_and_squash/operations_generic.h>
#include <rl_tools/nn/layers/standardize/operations_generic.h>

#include <rl_tools/nn_models/mlp_unconditional_stddev/operations_generic.h>

#include <rl_tools/nn_models/sequential/operations_generic.h>

#include <rl_tools/nn/optimizers/adam/operations_generic.h>

#include <rl_tools/rl/environments/pendulum/operations_cpu.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include ALGORITHM_HEADER

#include <rl_tools/rl/utils/evaluation/operations_generic.h>

namespace rlt = rl_tools;

using Device = rlt::devices::DEVICE_FACTORY<>;
using Rng = Device::SPEC::RANDOM::ENGINE<>;
using Index = Device::index_t;
using Numbers = rlt::numeric_types::Policy<float>;
using Env = rlt::rl::environments::Pendulum<
    rlt::rl::environments::pendulum::Specification<float, Index>>;

struct AdamSettings : rlt::nn::optimizers::adam::DEFAULT_PARAMETERS_PYTORCH<Numbers> {
  static constexpr float ALPHA = SET_LEARNING_RATE;
};

// The networks and the episode length, under the names that both algorithms use.
template <typename Defaults> struct WithNetworks : Defaults {
  static constexpr Index N_ENVIRONMENTS = SET_N_ENVS;
  static constexpr Index EPISODE_STEP_LIMIT = Env::EPISODE_STEP_LIMIT;
  // `benchmark` ends the run.
  static constexpr Index STEP_LIMIT = 1'000'000'000;
  static constexpr Index ACTOR_HIDDEN_DIM = SET_WIDTH;
  static constexpr Index CRITIC_HIDDEN_DIM = SET_WIDTH;
  // RLtools counts the output layer.
  static constexpr Index ACTOR_NUM_LAYERS = SET_DEPTH + 1;
  static constexpr Index CRITIC_NUM_LAYERS = SET_DEPTH + 1;
  static constexpr auto ACTOR_ACTIVATION_FUNCTION = rlt::nn::activation_functions::SET_ACTIVATION;
  static constexpr auto CRITIC_ACTIVATION_FUNCTION = ACTOR_ACTIVATION_FUNCTION;
};

// Adam's age starts at 1.
template <typename Optimizer> Index steps_taken(Device &device, Optimizer &optimizer) {
  return rlt::get(device, optimizer.age, 0) - 1;
}

template <typename Actor> float mean_return(Device &device, const Actor &actor, Rng &rng) {
  namespace evaluation = rlt::rl::utils::evaluation;
  using Spec =
      evaluation::Specification<Numbers, Index, Env, SET_EVAL_EPISODES, Env::EPISODE_STEP_LIMIT>;
  evaluation::Result<Spec> result;
  Env env;
  rlt::rl::environments::DummyUI ui;
  rlt::evaluate(device, env, ui, actor, result, rng, rlt::Mode<rlt::mode::Evaluation<>>{});
  return result.returns_mean;
}

// Trains and prints one JSON line. `count_updates` reads the optimisers of the finished state.
template <typename Config, typename CountUpdates>
int benchmark(int argc, char **argv, CountUpdates count_updates) {
  if (argc != 3) {
    std::fprintf(stderr, "usage: %s STEPS SEED\n", argv[0]);
    return 2;
  }
  const Index steps = std::strtoull(argv[1], nullptr, 10);
  const Index seed = std::strtoull(argv[2], nullptr, 10);
  constexpr Index stride = Config::ENVIRONMENT_STEPS_PER_LOOP_STEP;

  Device device;
  auto state = std::make_unique<typename Config::template State<Config>>();
  rlt::malloc(device, *state);
  rlt::init(device, *state, seed);

  const auto start = std::chrono::steady_clock::now();
  while (state->step * stride < steps) {
    rlt::step(device, *state);
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  std::printf("{\"steps\": %zu, \"updates\": %zu, \"train_seconds\": %f, \"return_mean\": %f}\n",
              state->step * stride, count_updates(device, *state), elapsed.count(),
              mean_return(device, rlt::get_actor(*state), state->rng));
  rlt::free(device, *state);
  return 0;
}
