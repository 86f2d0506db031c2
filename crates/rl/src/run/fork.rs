//! The copy of an agent that a forked process has.

use std::mem::{forget, replace};

use kestrel_nn::Tape;

use super::Agent;

impl Agent {
    /// Lets go of all that is the parent's: its run directory, environments, workers and threads.
    /// None of it is dropped, since that would close it for the parent too, or wait for a thread that
    /// a fork does not have.
    #[doc(hidden)]
    pub fn leave_to_parent(&mut self) {
        if let Some(recorder) = self.recorder.take() {
            let dir = recorder.dir.display();
            self.warn(format!("this process is a fork, and writes nothing to its parent's {dir}"));
            forget(recorder);
        }
        if self.envs.as_ref().is_none_or(|envs| envs.snapshot().is_none()) {
            self.abandon_episodes();
            forget(self.envs.take());
        }
        forget((self.eval_envs.take(), self.crew.take(), self.remote.take()));
        let tape = Tape::with_threads(self.core.run.thread_count());
        forget(replace(&mut self.core.policy.tape, tape));
    }
}
