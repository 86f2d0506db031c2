//! The built-in tasks. Those named after Gymnasium's have the same dynamics, rewards and limits,
//! but their own random starts.

mod acrobot;
mod bit_flip;
mod cart_pole;
mod catch;
mod cue_corridor;
mod deep_sea;
mod four_rooms;
mod grid;
mod mountain_car;
mod navigation;
mod pendulum;
mod point_hazard;
mod point_maze;
mod sparse_maze;
mod task;

pub use task::{Parameter, Task};

/// Every built-in task.
pub static ALL: &[Task] = &[
    Task::of::<cart_pole::CartPole>("CartPole-v1", 500, "Balance a pole on a cart"),
    Task::of::<pendulum::Pendulum>("Pendulum-v1", 200, "Swing a pendulum up and hold it"),
    Task::of::<acrobot::Acrobot>("Acrobot-v1", 500, "Swing a two-link arm above a line"),
    Task::of::<mountain_car::Discrete>("MountainCar-v0", 200, "Rock a weak car up a hill"),
    Task::of::<mountain_car::Continuous>(
        "MountainCarContinuous-v0",
        999,
        "The same, with a throttle",
    ),
    deep_sea::TASK,
    four_rooms::TASK,
    Task::of::<point_hazard::PointHazard>(
        "PointHazard-v0",
        100,
        "Reach a goal whose short way crosses a hazard, which has a cost",
    ),
    Task::of::<cart_pole::WithoutVelocities>(
        "CartPoleNoVel-v1",
        500,
        "Balance a pole without seeing how fast anything moves",
    ),
    cue_corridor::TASK,
    Task::of::<catch::Catch>("CatchPixels-v0", 9, "Catch a falling ball, from an image"),
    Task::of::<pendulum::FromPixels>(
        "PendulumPixels-v0",
        200,
        "Swing a pendulum up, from its last three frames",
    ),
    Task::of::<sparse_maze::SparseMaze>(
        "SparseMaze-v0",
        100,
        "Find a maze's far end, with no reward on the way",
    ),
    Task::of::<point_maze::PointMaze>(
        "PointMaze-v0",
        400,
        "Steer a point round a wall, to the goal behind it",
    ),
    navigation::TASK,
    bit_flip::TASK,
];
