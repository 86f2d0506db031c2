//! The program gives a stored policy's actions.

use std::io::Write;
use std::process::{Command, Stdio};

use kestrel_rl::Policy;

const RUN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../crates/rl/tests/stored/1/hiro");

#[test]
fn it_carries_a_state_through_an_episode_and_no_further() {
    let mut program = Command::new(env!("CARGO_BIN_EXE_kestrel-deploy"));
    let mut child = program.arg(RUN).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"1 0 0\n0 1 3\n-1 0 -5\n\n-1 0 -5\n").unwrap();
    let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();

    let act = |policy: &mut Policy, obs: [f64; 3]| {
        format!("{:?}", policy.predict(&obs[..].into()).unwrap())
    };
    let [mut going, mut fresh] = [(); 2].map(|()| Policy::load(RUN).unwrap());
    let last = [-1.0, 0.0, -5.0];
    let mut expected =
        [[1.0, 0.0, 0.0], [0.0, 1.0, 3.0], last].map(|obs| act(&mut going, obs)).to_vec();
    expected.push(act(&mut fresh, last));
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected);
    assert_ne!(expected[2], expected[3]);
}
