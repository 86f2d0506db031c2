//! The program gives a stored policy's actions.

use std::io::Write;
use std::process::{Command, Stdio};

use kestrel_rl::Policy;

const RUN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../crates/rl/tests/stored/1/hiro");

#[test]
fn it_carries_a_state_through_an_episode_and_no_further() {
    let mut program = Command::new(env!("CARGO_BIN_EXE_kestrel-deploy"));
    let mut child = program.arg(RUN).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"0.5 0.5 0\n0.6 0.4 0\n\n0.6 0.4 0\n").unwrap();
    let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();

    let act =
        |policy: &mut Policy, x, y| format!("{:?}", policy.predict(&[x, y, 0.0].into()).unwrap());
    let [mut going, mut fresh] = [(); 2].map(|()| Policy::load(RUN).unwrap());
    let expected =
        [act(&mut going, 0.5, 0.5), act(&mut going, 0.6, 0.4), act(&mut fresh, 0.6, 0.4)];
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected);
    assert_ne!(expected[1], expected[2]);
}
